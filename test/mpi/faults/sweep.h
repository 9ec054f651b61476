/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios that the ranks run together while one call to the driver, or one acquisition of a
 * host resource, fails on one of them. A scenario sets its data up, makes its calls between
 * fault_arm() and fault_disarm(), and checks the data of each that succeeded. */
#ifndef AGATE_TEST_SWEEP_H
#define AGATE_TEST_SWEEP_H

#include <agate/agate.h>
#include <mpi.h>

#define WORLD MPI_COMM_WORLD

extern int rank, ranks;
extern agate_device_t *device;

struct scenario {
    const char *name;
    void (*run)(int variant);
    int variants;
};

/* Each ends with an empty one. */
extern const struct scenario message_scenarios[], collective_scenarios[], storage_scenarios[],
    stream_scenarios[];

/* fault.c */

struct fault {
    bool is_driver; /* else the host's */
    bool lasts;     /* all that follow fail too */
    int rank;
    unsigned long nth; /* 0 fails nothing */
};

struct outcome {
    unsigned long points; /* at which the fault could have come */
    int has_fired;
    int errors;
};

/* Sets what the next fault_arm() does, and starts the watchdog. */
void fault_plan(const char *scenario, int variant, struct fault fault);
void fault_arm(void);
void fault_disarm(void);

/* This rank's, since fault_plan(). */
struct outcome fault_outcome(void);

/* Needs libagate to be running. */
void fault_find_driver(void);

/* After the last finalize. */
void expect_no_leaks(void);

/* Ends the job, and names the fault. */
__attribute__((noreturn, format(printf, 1, 2))) void give_up(const char *format, ...);

#define EXPECT(condition)                                                                          \
    ((condition) ? (void) 0 : give_up("%s:%d: not %s", __FILE__, __LINE__, #condition))
#define MUST(call) EXPECT((call) == 0)

/* An error must be of a fitting class and name its cause. */
bool succeeded(int error);

/* Whether the call failed and says that it has had no effect. Then this disarms. */
bool was_refused(int error);

/* The other ranks wait for a call that was refused, so it is made again. */
#define INSIST(call)                                                                               \
    __extension__({                                                                                \
        int error_ = (call);                                                                       \
        succeeded(was_refused(error_) ? (call) : error_);                                          \
    })

/* For a call that can fail only by not making its request or other object. */
#define MAKE(call) (succeeded(call) ? (void) 0 : (fault_disarm(), MUST(call)))

/* array.c */

enum shape { CONTIGUOUS, STRIDED, POOLED, ON_HOST, SHAPES };

/* `count` ints. The memory, and the type if it is strided, are new to the layer. */
struct array {
    enum shape shape;
    int count;
    int *memory;
    MPI_Datatype type; /* of one int */
};

/* What rank `owner` has at `index`. It changes with each plan. */
int value_of(int owner, int index);
void values_change(void);

/* Holds this rank's values. */
struct array array_create(enum shape shape, int count);
void array_destroy(struct array *array);

/* The result lasts until the next call. Checks the gaps. */
const int *array_read(const struct array *array);

#define EXPECT_ARRAY(array, expected)                                                              \
    do {                                                                                           \
        const int *found_ = array_read(array);                                                     \
        for (int i = 0; i < (array)->count; i++) {                                                 \
            if (found_[i] != (expected)) {                                                         \
                give_up("%s:%d: success with wrong data at %d: %d, not %d", __FILE__, __LINE__, i, \
                        found_[i], (int) (expected));                                              \
            }                                                                                      \
        }                                                                                          \
    } while (0)

#endif
