/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinning Open MPI's own staging buffers. It asks for every one, also in jobs that use no device,
 * and they work unpinned. So a refusal here is returned, but not printed. */
#include "operations.h"
#include "report.h"

#include <pthread.h>
#include <stdlib.h>

/* Open MPI unpins by address, and libagate by handle. There are a few for each process. */
struct pin {
    void *ptr;
    agate_registration_t *registration;
    struct pin *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pin *pins;

int host_register(int device_id, void *ptr, size_t size)
{
    REQUIRE(ptr);
    agate_device_t *device;
    TRY(device_for_id(device_id, &device));
    if (device == NULL) {
        return OPAL_ERR_NOT_AVAILABLE; /* choosing one would create a context on it */
    }
    struct pin *pin = malloc(sizeof *pin);
    if (pin == NULL) {
        return OPAL_ERR_OUT_OF_RESOURCE;
    }
    agate_status_t status = agate_mem_register(device, ptr, size, &pin->registration);
    if (status != AGATE_SUCCESS) {
        free(pin);
        return opal_code(status);
    }
    pin->ptr = ptr;
    pthread_mutex_lock(&lock);
    pin->next = pins;
    pins = pin;
    pthread_mutex_unlock(&lock);
    return OPAL_SUCCESS;
}

/* The latest pin at `ptr`, or for NULL the latest of all. */
static struct pin *take_pin(const void *ptr)
{
    pthread_mutex_lock(&lock);
    struct pin **link = &pins;
    while (*link != NULL && ptr != NULL && (*link)->ptr != ptr) {
        link = &(*link)->next;
    }
    struct pin *pin = *link;
    if (pin != NULL) {
        *link = pin->next;
    }
    pthread_mutex_unlock(&lock);
    return pin;
}

static int unpin(struct pin *pin)
{
    agate_status_t status = agate_registration_release(pin->registration);
    free(pin);
    return outcome("host_unregister", status);
}

int host_unregister(int device_id, void *ptr)
{
    (void) device_id;
    REQUIRE(ptr);
    struct pin *pin = take_pin(ptr);
    return pin != NULL ? unpin(pin) : OPAL_ERR_NOT_FOUND;
}

void host_unregister_all(void)
{
    for (struct pin *pin; (pin = take_pin(NULL)) != NULL;) {
        unpin(pin);
    }
}
