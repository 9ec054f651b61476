/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/param.h"

#include "mca/setting.h"
#include "mca/value.h"
#include "util/base.h"
#include "util/log.h"
#include "util/state.h"
#include "util/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct param {
    agate_param_spec_t spec;
    char *text;
    int64_t number;
    const char *source;
};

/* An entry never moves or changes once it is counted, so readers take no lock. */
enum { MOST_PARAMS = 512 };
static struct param params[MOST_PARAMS];
static atomic_int param_count;
static pthread_mutex_t declaring = PTHREAD_MUTEX_INITIALIZER;

static struct param *param_find(const char *name)
{
    for (int i = 0; i < param_count; i++) {
        if (strcmp(params[i].spec.name, name) == 0) {
            return &params[i];
        }
    }
    return NULL;
}

static const char *nearest_name(const char *typed)
{
    /* A line of a job script, pasted into a file. */
    const char *prefix = strstr(typed, "_MCA_");
    struct suggestion suggestion = {.typed = prefix != NULL ? prefix + strlen("_MCA_") : typed};
    for (int i = 0; i < param_count; i++) {
        suggestion_offer(&suggestion, params[i].spec.name);
    }
    return suggestion.best;
}

agate_status_t param_declare(const agate_param_spec_t *spec)
{
    if (param_find(spec->name) != NULL) {
        return FAIL(AGATE_ERR_CONFIG, "the parameter %s is declared twice", spec->name);
    }
    if (param_count == MOST_PARAMS) {
        return FAIL(AGATE_ERR_CONFIG, "there are more than %d parameters", MOST_PARAMS);
    }
    const struct setting *setting = setting_find(spec->name);
    char *text = value_expand_home(setting != NULL ? setting->value : spec->default_text);
    if (text == NULL) {
        return FAIL_NO_MEMORY();
    }
    struct param *param = &params[param_count];
    *param = (struct param){*spec, text, 0, setting != NULL ? setting->source : "default"};
    agate_status_t status = value_parse(spec, text, &param->number);
    param_count++;
    return status == AGATE_SUCCESS ? status : param_blame(status, spec->name);
}

agate_status_t params_declare(const struct param_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        TRY(param_declare(&table->specs[i]));
    }
    return AGATE_SUCCESS;
}

void params_clear(void)
{
    while (param_count > 0) {
        free(params[--param_count].text);
    }
}

/* Not fatal, since one file may serve several releases; so nothing else would show the typo. */
static void warn_of_unknown(const struct setting *setting)
{
    const char *nearest = nearest_name(setting->name);
    log_message(AGATE_LOG_ERROR, "unknown parameter \"%s\" in %s is ignored; %s%s%s", setting->name,
                setting->source, nearest != NULL ? "did you mean " : "agate-info lists them all",
                nearest != NULL ? nearest : "", nearest != NULL ? "?" : "");
}

/* Those of the MPI layer are left to agate_param_declare(), since one file serves all programs. */
void params_warn_of_unknown(bool (*excused)(const char *name))
{
    for (const struct setting *s = settings_first(); s != NULL; s = s->next) {
        if (param_find(s->name) == NULL && !excused(s->name) &&
            !text_starts_with(s->name, "mpi_")) {
            warn_of_unknown(s);
        }
    }
}

static agate_status_t declare_once(const agate_param_spec_t *spec, bool *is_new)
{
    const struct param *known = param_find(spec->name);
    if (known == NULL) {
        *is_new = true;
        return param_declare(spec);
    }
    agate_status_t status = value_parse(&known->spec, known->text, &(int64_t){0});
    return status == AGATE_SUCCESS ? status : param_blame(status, spec->name);
}

agate_status_t agate_param_declare(const char *prefix, const agate_param_spec_t *specs,
                                   size_t count, size_t spec_size)
{
    REQUIRE_INIT();
    REQUIRE(prefix);
    REQUIRE(specs);
    if (spec_size != sizeof *specs) {
        return REFUSE("spec_size is %zu, not sizeof(agate_param_spec_t)", spec_size);
    }
    for (size_t i = 0; i < count; i++) {
        if (specs[i].name == NULL || specs[i].default_text == NULL || specs[i].help == NULL ||
            !text_starts_with(specs[i].name, prefix)) {
            return REFUSE(
                "parameter %zu lacks a name that begins with \"%s\", a default or its help", i,
                prefix);
        }
    }
    agate_status_t status = AGATE_SUCCESS;
    bool is_new = false;
    pthread_mutex_lock(&declaring);
    for (size_t i = 0; i < count && status == AGATE_SUCCESS; i++) {
        status = declare_once(&specs[i], &is_new);
    }
    pthread_mutex_unlock(&declaring);
    for (const struct setting *s = settings_first(); s != NULL && is_new && status == AGATE_SUCCESS;
         s = s->next) {
        if (text_starts_with(s->name, prefix) && param_find(s->name) == NULL) {
            warn_of_unknown(s);
        }
    }
    return status;
}

/* Components call these too, so a wrong name is reported rather than trusted. */
static const struct param *declared(const char *name)
{
    static const struct param missing = {.text = "", .source = "nowhere"};
    const struct param *param = param_find(name);
    if (param == NULL) {
        log_message(AGATE_LOG_ERROR, "a component reads the undeclared parameter %s", name);
        return &missing;
    }
    return param;
}

int64_t param_number(const char *name)
{
    return declared(name)->number;
}

const char *param_text(const char *name)
{
    return declared(name)->text;
}

agate_status_t param_blame(agate_status_t status, const char *name)
{
    const struct param *param = declared(name);
    return error_prefix(status, "%s = \"%.200s\", from %s", name, param->text, param->source);
}

agate_status_t agate_param_count(int *count)
{
    REQUIRE_INIT();
    REQUIRE(count);
    *count = param_count;
    return AGATE_SUCCESS;
}

agate_status_t agate_param_get_info(int index, agate_param_info_t *info)
{
    REQUIRE_INIT();
    REQUIRE_SIZED(info, agate_param_info_t, choices);
    if (index < 0 || index >= param_count) {
        return FAIL(AGATE_ERR_NOT_FOUND, "no parameter %d: there are %d", index, param_count);
    }
    const struct param *param = &params[index];
    agate_param_info_t ours = {
        .name = param->spec.name,
        .help = param->spec.help,
        .type = param->spec.type,
        .default_text = param->spec.default_text,
        .text = param->text,
        .number = param->number,
        .source = param->source,
        .choices = param->spec.choices != NULL ? param->spec.choices : "",
    };
    sized_store(info, &ours, sizeof ours);
    return AGATE_SUCCESS;
}

agate_status_t agate_param_find(const char *name, agate_param_info_t *info)
{
    REQUIRE_INIT();
    REQUIRE(name);
    const struct param *param = param_find(name);
    if (param == NULL) {
        return FAIL(AGATE_ERR_NOT_FOUND, "there is no parameter \"%s\"", name);
    }
    return agate_param_get_info((int) (param - params), info);
}
