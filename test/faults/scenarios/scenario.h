/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios are short programs that use libagate as a careful application does: they check their
 * data, and repeat a call that fails. They share no state, so threads may run them at once, and
 * each may be left at any call. */
#ifndef TEST_FAULTS_SCENARIO_H
#define TEST_FAULTS_SCENARIO_H

#include "test/conformance/application.h"
#include "test/support/testing.h"

#include <stdnoreturn.h>

struct scenario {
    const char *name;
    void (*run)(void);
    uint64_t needs;        /* capabilities */
    bool (*applies)(void); /* or NULL; one that has this must have the device to itself */
    bool wants_sim_too;    /* as a second vendor */
    bool skips_lost_device, skips_lasting_shortage;
};

/* Each ends with one that has no name. */
extern const struct scenario query_scenarios[], memory_scenarios[], context_scenarios[],
    work_scenarios[], polling_scenarios[], sharing_scenarios[];

/* The component under test, and its first device. */
extern const char *component_name;
extern const struct application *app;
extern uint64_t capabilities;

/* Whether the driver is the simulator or a stand-in. */
extern bool is_simulated;

#define HAS(capability) ((capabilities & AGATE_CAP_##capability) != 0)

/* props.c */

#define STRING_OF(token) #token
#define LINE_OF(line) STRING_OF(line)
#define WHERE(what) __FILE__ ":" LINE_OF(__LINE__) ": " what

/* Ends the process at once, on any thread. */
noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Unless a test sets them, any failure ends the process and the application's calls are made as
 * they are. */
extern void (*judge_failure)(const char *call, agate_status_t status, const char *detail);
extern void (*pause_faults)(bool paused);

bool failed(const char *call, agate_status_t status);

#define FAILED(call) failed(WHERE(#call), (call))
#define DO(call)                                                                                   \
    while (FAILED(call)) {                                                                         \
    }

/* As DO(), but `refusal` is an answer too. Gives that or AGATE_SUCCESS. */
#define DO_UNLESS(refusal, call)                                                                   \
    __extension__({                                                                                \
        agate_status_t status_;                                                                    \
        do {                                                                                       \
            status_ = (call);                                                                      \
        } while (status_ != (refusal) && failed(WHERE(#call), status_));                           \
        status_;                                                                                   \
    })

#define EXPECT(condition) ((condition) ? (void) 0 : give_up("%s", WHERE(#condition)))
#define AS_APPLICATION(call) (pause_faults(true), (call), pause_faults(false))

/* The component's device with this ordinal, and the simulator's first; NULL if there is none. */
agate_device_t *device_of(const char *component, int ordinal);
agate_device_t *first_device(void);

/* As the application, so that what the library leaves in it shows. */
void hold_default_context(void);

/* These last until the scenario ends. Managed memory becomes device memory where there is none. */
unsigned char *memory(agate_memory_kind_t kind, size_t size);
unsigned char *memory_on(agate_device_t *device, agate_memory_kind_t kind, size_t size);
agate_stream_t *new_stream(void);
agate_layout_t *keep_layout(agate_layout_t *layout);

/* Something that the application has made itself, and `release` gives back. */
void keep_foreign(void *thing, void (*release)(void *thing));

/* A flag that a stream is parked on: it is raised however the scenario ends. */
void keep_parking_flag(uint32_t *flag);
void props_unpark(void);

/* Byte i of pattern `seed`. These take any memory. */
unsigned char pattern_at(size_t index, unsigned seed);
unsigned char *with_pattern(unsigned char *ptr, size_t size, unsigned seed);
const unsigned char *fetched(const void *ptr, size_t size);
bool has_pattern(const void *ptr, size_t size, unsigned seed);
bool is_filled(const void *ptr, size_t size, unsigned char value);

/* Runs it, and releases through the library what it took. */
void scenario_run(const struct scenario *scenario);

/* After a scenario was left midway: before the last agate_finalize(), and after it. */
void props_release_foreign(void);
void props_forget(void);

/* partner.c. Another process on the same device, which does not have the faults. */

enum { OFFER_SIZE = 10000, OFFER_SEED = 9, MAX_OFFERS = 3 };

struct offers {
    size_t count;
    agate_descriptor_t memory[MAX_OFFERS]; /* of each allocator that can share, with the pattern */
    agate_descriptor_t event;
};

extern struct offers offers;

/* Before this process has started a driver. Sets `capabilities`; false if it has failed. */
bool partner_start(void);
bool partner_stop(void);

/* It opens the memory and expects the pattern, or opens the event and waits for it. Its failure is
 * judged as one of this process's own. */
void partner_reads(const agate_descriptor_t *descriptor, unsigned seed);
void partner_awaits(const agate_descriptor_t *descriptor);

#endif
