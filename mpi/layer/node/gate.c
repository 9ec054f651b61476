/* SPDX-License-Identifier: BSD-3-Clause */
#include "gate.h"

#include "receive.h"
#include "send.h"
#include "traffic.h"

enum { GATE_INLINE = 64 };

struct gate {
    const struct completion *asked;
    struct operation **operations; /* NULL for a request that is the library's alone */
    MPI_Request *shown;            /* what the library gets in place of the requests */
    bool *is_open;
    bool has_sends;
    int error;
};

static bool is_ready(struct operation *operation)
{
    return operation->is_send ? send_is_ready(operation) : receive_is_ready(operation);
}

static bool find_operations(struct gate *gate)
{
    bool any = false;
    operations_lock();
    for (int i = 0; i < gate->asked->count; i++) {
        struct operation *operation = operation_find(gate->asked->requests[i]);
        gate->operations[i] = operation && operation->phase != PHASE_INACTIVE ? operation : NULL;
        gate->is_open[i] = false;
        if (gate->operations[i] && operation->is_send) {
            send_hasten(operation);
            gate->has_sends = true;
        }
        any |= gate->operations[i] != NULL;
    }
    operations_unlock();
    return any;
}

/* A send that waits for the receiver is only worth a detour once nothing else holds the call up. */
static void stop_waiting_for_receivers(const struct gate *gate, int first)
{
    int most = layer.node_messages;
    for (int i = first; gate->has_sends && i < gate->asked->count && most > 0; i++) {
        struct operation *operation = gate->operations[i];
        if (operation && operation->is_send && operation->outgoing) {
            send_stop_waiting(operation);
            most--;
        }
    }
    outbox_serve(STORE_ON_CALLER);
}

/* Moves `next` past the sends, or the receives, that are ready. Returns whether all are. */
static bool open_in_order(struct gate *gate, bool sends, int *next)
{
    for (; *next < gate->asked->count; ++*next) {
        struct operation *operation = gate->operations[*next];
        if (operation && operation->is_send == sends) {
            if (!is_ready(operation)) {
                return false;
            }
            gate->is_open[*next] = true;
        }
    }
    return true;
}

static bool open_all(struct gate *gate)
{
    const struct completion *asked = gate->asked;
    int next_receive = 0, next_send = 0;
    for (struct wait wait = {0};; wait_step(&wait, NO_MEMBER)) {
        bool has_received = open_in_order(gate, false, &next_receive);
        if (has_received && open_in_order(gate, true, &next_send)) {
            return true;
        }
        bool is_last_look = !asked->waits && wait.steps > 0;
        if (has_received && (is_last_look || wait_is_long(&wait))) {
            stop_waiting_for_receivers(gate, next_send);
        }
        if (is_last_look) {
            return false;
        }
    }
}

/* Returns whether some stay shut. */
static bool open_ready(struct gate *gate)
{
    bool any_shut = false, any_open = false;
    traffic_progress();
    for (int i = 0; i < gate->asked->count; i++) {
        if (gate->operations[i]) {
            gate->is_open[i] =
                !(any_open && gate->asked->form == COMPLETE_ANY) && is_ready(gate->operations[i]);
            any_open |= gate->is_open[i];
            any_shut |= !gate->is_open[i];
        }
    }
    return any_shut;
}

static bool has_token(const struct operation *operation)
{
    return operation->is_send || operation->is_consumed;
}

/* The library is done with the request, so it is shown one that is complete in its place. */
static void stand_in_for(struct operation *receive)
{
    struct transfer *transfer = requests_find(receive->request);
    agate_status_t status =
        transfer ? transfer_deliver(transfer, receive->library_error, &receive->status)
                 : AGATE_SUCCESS;
    if (receive->library_error != MPI_SUCCESS) {
        failure_set(&receive->delivery.failure, error_class_of(receive->library_error),
                    "the library failed to receive the message");
    } else if (status != AGATE_SUCCESS) {
        failure_set_agate(&receive->delivery.failure, status);
    }
    REAL(MPI_Isend)(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, node.self, &receive->token);
}

/* The library may give a receive's handle to another thread the moment that it frees it. */
static void show(struct gate *gate)
{
    for (int i = 0; i < gate->asked->count; i++) {
        struct operation *operation = gate->operations[i];
        if (gate->is_open[i] && operation->is_consumed && operation->token == MPI_REQUEST_NULL) {
            stand_in_for(operation);
        }
    }
    operations_lock();
    for (int i = 0; i < gate->asked->count; i++) {
        struct operation *operation = gate->operations[i];
        gate->shown[i] = !operation             ? gate->asked->requests[i]
                         : !gate->is_open[i]    ? MPI_REQUEST_NULL
                         : has_token(operation) ? operation->token
                                                : operation->request;
        if (gate->is_open[i] && !has_token(operation) && !gate->asked->peeks) {
            operation_unlist(operation);
        }
    }
    operations_unlock();
}

static MPI_Status *status_at(const struct completion *asked, int position)
{
    return asked->statuses == MPI_STATUS_IGNORE ? MPI_STATUS_IGNORE : &asked->statuses[position];
}

/* As the library does, an array's statuses hold the errors, and only when there is one. */
static void report_failure(struct gate *gate, const struct operation *operation, int position,
                           int reported)
{
    const struct completion *asked = gate->asked;
    int code = asked->peeks ? MPI_SUCCESS : operation_error(operation, asked->call);
    if (code == MPI_SUCCESS) {
        return;
    }
    bool in_status = asked->form == COMPLETE_ALL || asked->form == COMPLETE_SOME;
    if (in_status && asked->statuses != MPI_STATUS_IGNORE) {
        for (int i = 0; i < reported && gate->error == MPI_SUCCESS; i++) {
            asked->statuses[i].MPI_ERROR = MPI_SUCCESS;
        }
        asked->statuses[position].MPI_ERROR = code;
    }
    if (gate->error == MPI_SUCCESS) {
        gate->error = operation_raise(operation, asked->call, in_status ? MPI_ERR_IN_STATUS : code);
    }
}

/* After a failure, MPI_Waitall may leave requests that are complete for a later call. */
static bool was_left_pending(const struct gate *gate, int index, const MPI_Status *status,
                             int library_error)
{
    const struct operation *operation = gate->operations[index];
    if (library_error == MPI_SUCCESS || gate->asked->peeks) {
        return false;
    }
    if (has_token(operation) || !operation->is_persistent) {
        return gate->shown[index] != MPI_REQUEST_NULL;
    }
    return gate->asked->form == COMPLETE_ALL && status != MPI_STATUS_IGNORE &&
           error_class_of(status->MPI_ERROR) == MPI_ERR_PENDING;
}

static void report_one(struct gate *gate, struct operation *operation, int position, int reported)
{
    const struct completion *asked = gate->asked;
    receive_patch(operation, asked->is_abandoned ? MPI_STATUS_IGNORE : status_at(asked, position));
    report_failure(gate, operation, position, reported);
    if (!asked->peeks) {
        failure_clear(&operation->delivery.failure);
        operation->phase = PHASE_INACTIVE;
    }
}

static void report(struct gate *gate, int reported)
{
    const struct completion *asked = gate->asked;
    int library_error = gate->error;
    for (int position = 0; position < reported; position++) {
        int index = completion_index(asked, position);
        struct operation *operation =
            index >= 0 && index < asked->count ? gate->operations[index] : NULL;
        MPI_Status *status = status_at(asked, position);
        if (!operation || was_left_pending(gate, index, status, library_error)) {
            continue;
        }
        if (operation->is_consumed) {
            receive_recall_status(operation, status);
        }
        report_one(gate, operation, position, reported);
    }
}

/* Gives the program back its requests as the library left them, and ends what is over. */
static void put_back(struct gate *gate)
{
    MPI_Request *requests = gate->asked->requests;
    for (int i = 0; i < gate->asked->count; i++) {
        struct operation *operation = gate->operations[i];
        if (!operation) {
            requests[i] = gate->shown[i];
        } else if (!gate->is_open[i]) {
            continue;
        } else if (has_token(operation)) {
            operation->token = gate->shown[i];
            if (gate->shown[i] == MPI_REQUEST_NULL && !operation->is_persistent) {
                requests[i] = MPI_REQUEST_NULL;
                send_destroy(operation);
            }
        } else if (gate->shown[i] == MPI_REQUEST_NULL) {
            requests[i] = MPI_REQUEST_NULL;
            operation_destroy(operation);
        } else {
            operations_lock();
            operation_list(operation, gate->shown[i]);
            operations_unlock();
        }
    }
}

/* Has the library look at the requests whose gates are open. Returns whether the call is over. */
static bool ask_library(struct gate *gate, bool any_shut)
{
    const struct completion *asked = gate->asked;
    struct completion passed = *asked;
    int flag = 1;
    passed.requests = gate->shown;
    if (any_shut) {
        passed.waits = false;
        passed.flag = &flag;
    }
    show(gate);
    gate->error = completion_run(&passed);
    int reported = completion_count(&passed, gate->error);
    report(gate, reported);
    if (!asked->peeks) {
        put_back(gate);
    }
    if (any_shut && gate->error == MPI_SUCCESS && reported == 0) {
        return false;
    }
    if (any_shut && asked->flag) {
        *asked->flag = flag;
    }
    return true;
}

/* The commonest case, which needs no second call to the library. */
static int pass_receive(struct gate *gate, struct operation *receive)
{
    const struct completion *asked = gate->asked;
    struct completion passed = *asked;
    passed.receive = receive;
    passed.waits |= asked->is_abandoned && receive->has_arrived;
    gate->error = completion_run(&passed);
    /* Not the receive's phase, which another thread may have moved on since. */
    if (!passed.waits && !*passed.flag) {
        return gate->error;
    }
    if (asked->flag) {
        *asked->flag = 1;
    }
    report_one(gate, receive, 0, 1);
    if (receive->request == MPI_REQUEST_NULL) {
        operation_destroy(receive);
    }
    return gate->error;
}

/* With threads, Open MPI 4.1 hangs in an MPI_Waitall for a request that has failed already, as a
 * receive may have by now. So there the wait is made of tests. */
static void ask_about_all(struct gate *gate)
{
#ifdef OPEN_MPI
    const struct completion *asked = gate->asked;
    if (node.is_threaded && asked->waits && asked->form == COMPLETE_ALL) {
        for (struct wait wait = {0}; !ask_library(gate, true);) {
            wait_step(&wait, NO_MEMBER);
        }
        return;
    }
#endif
    ask_library(gate, false);
}

static int pass(struct gate *gate)
{
    const struct completion *asked = gate->asked;
    struct operation *first = gate->operations[0];
    if (asked->form == COMPLETE_ONE && !asked->peeks && first && !first->is_send &&
        first->token == MPI_REQUEST_NULL) {
        if (asked->is_abandoned) {
            receive_is_ready(first);
        }
        return pass_receive(gate, first);
    }
    if (asked->form == COMPLETE_ONE || asked->form == COMPLETE_ALL) {
        if (open_all(gate)) {
            ask_about_all(gate);
            return gate->error;
        }
    } else {
        for (struct wait wait = {0};; wait_pause(&wait)) {
            if (ask_library(gate, open_ready(gate))) {
                return gate->error;
            }
            stop_waiting_for_receivers(gate, 0);
            if (!asked->waits) {
                break;
            }
        }
    }
    completion_say_none(asked);
    return MPI_SUCCESS;
}

int gate_complete(const struct completion *asked)
{
    if (!operations_any() || !completion_is_well_formed(asked)) {
        return completion_run(asked);
    }
    struct operation *operations[GATE_INLINE];
    MPI_Request shown[GATE_INLINE];
    bool is_open[GATE_INLINE];
    struct gate gate = {asked, operations, shown, is_open, false, MPI_SUCCESS};
    void *heap = NULL;
    if (asked->count > GATE_INLINE) {
        size_t each = sizeof(struct operation *) + sizeof(MPI_Request) + sizeof(bool);
        gate.operations = heap = malloc(asked->count * each);
        if (!heap) {
            return error_raise(ON_NOTHING, asked->call, MPI_ERR_NO_MEM, "out of host memory");
        }
        gate.shown = (MPI_Request *) (gate.operations + asked->count);
        gate.is_open = (bool *) (gate.shown + asked->count);
    }
    int error;
    if (find_operations(&gate)) {
        error = pass(&gate);
    } else {
        traffic_progress();
        error = completion_run(asked);
    }
    free(heap);
    return error;
}
