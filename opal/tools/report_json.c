/* SPDX-License-Identifier: BSD-3-Clause */
/* Fields are only ever added: docs/agate-info.md lists them. */
#include "report.h"

#include <inttypes.h>
#include <stdio.h>

/* The length of the UTF-8 character at `text`, or 0 if it is not one. */
static int character_length(const unsigned char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    int length = __builtin_clz(~((unsigned) *text << 24));
    if (length < 2 || length > 4) {
        return length == 0;
    }
    uint32_t code = *text & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

/* Paths and values may hold any bytes, and JSON may not. */
static void print_string(const char *text)
{
    putchar('"');
    for (const unsigned char *at = (const unsigned char *) text; *at != '\0';) {
        int length = character_length(at);
        if (length == 0 || *at < 0x20) {
            printf("\\u%04x", length == 0 ? 0xfffd : *at);
        } else {
            printf("%s%.*s", *at == '"' || *at == '\\' ? "\\" : "", length, (const char *) at);
        }
        at += length > 0 ? length : 1;
    }
    putchar('"');
}

/* NULL is null. */
static void print_field(const char *name, const char *text)
{
    printf(", \"%s\": ", name);
    if (text != NULL) {
        print_string(text);
    } else {
        printf("null");
    }
}

static const char *unless_empty(const char *text)
{
    return *text != '\0' ? text : NULL;
}

static void print_pci(const char *name, agate_pci_address_t pci)
{
    struct label label = label_of_pci(pci);
    print_field(name, pci.known ? label.text : NULL);
}

/* A negative one is null. */
static void print_index(const char *name, int index)
{
    if (index >= 0) {
        printf(", \"%s\": %d", name, index);
    } else {
        print_field(name, NULL);
    }
}

static void begin_item(int index, const char *name)
{
    printf("%s\n    {\"name\": ", index > 0 ? "," : "");
    print_string(name);
}

static void print_component(int index, const agate_component_info_t *component)
{
    begin_item(index, component->name);
    printf(", \"live\": %s, \"devices\": %d", component->live ? "true" : "false",
           component->device_count);
    print_field("reason", unless_empty(component->reason));
    print_field("description", unless_empty(component->description));
    print_field("caveat", unless_empty(component->caveat));
    print_field("path", component->path);
    putchar('}');
}

static void print_device(const struct report *report, int index)
{
    const struct device_report *device = &report->devices[index];
    const char *separator = "";
    begin_item(index, device->info.name);
    print_index("index", index);
    print_field("component", device->info.component);
    print_index("ordinal", device->info.ordinal);
    print_field("uuid", label_of_uuid(device->info.uuid).text);
    printf(", \"time_sliced\": %s", device->info.time_sliced ? "true" : "false");
    printf(", \"memory_bytes\": %" PRIu64 ", \"capabilities\": [", device->info.memory_size);
    for (uint64_t bit = 1; agate_capability_name(bit) != NULL; bit <<= 1) {
        if ((device->info.capabilities & bit) != 0) {
            printf("%s\"%s\"", separator, agate_capability_name(bit));
            separator = ", ";
        }
    }
    printf("], \"peers\": [");
    separator = "";
    for (int peer = 0; peer < report->device_count; peer++) {
        if (device->reaches[peer]) {
            printf("%s%d", separator, peer);
            separator = ", ";
        }
    }
    putchar(']');
    print_pci("pci", device->info.pci);
    print_index("package", device->locality.package);
    print_index("numa_node", device->locality.numa_node);
    print_field("cpus", device->locality.cpus);
    print_field("nic", unless_empty(device->locality.nic));
    print_pci("nic_pci", device->locality.nic_pci);
    putchar('}');
}

static void print_param(int index, const agate_param_info_t *param)
{
    bool has_truth = param->type == AGATE_PARAM_BOOL ||
                     (param->type == AGATE_PARAM_TRISTATE && param->number >= 0);
    begin_item(index, param->name);
    print_field("type", name_of_type(param->type));
    if (has_truth) {
        printf(", \"value\": %s", param->number != 0 ? "true" : "false");
    } else if (param->type == AGATE_PARAM_TRISTATE) {
        print_field("value", "auto");
    } else if (param->type == AGATE_PARAM_STRING || param->type == AGATE_PARAM_CHOICE) {
        print_field("value", param->text);
    } else {
        printf(", \"value\": %" PRId64, param->number);
    }
    print_field("source", param->source);
    print_field("default", param->default_text);
    print_field("choices", unless_empty(param->choices));
    print_field("help", param->help);
    putchar('}');
}

void report_print_json(const struct report *report)
{
    printf("{\n  \"version\": \"%s\",\n  \"components\": [", agate_version());
    for (int i = 0; i < report->component_count; i++) {
        print_component(i, &report->components[i]);
    }
    printf("\n  ],\n  \"devices\": [");
    for (int i = 0; i < report->device_count; i++) {
        print_device(report, i);
    }
    printf("\n  ],\n  \"parameters\": [");
    for (int i = 0; i < report->param_count; i++) {
        print_param(i, &report->params[i]);
    }
    puts("\n  ]\n}");
}
