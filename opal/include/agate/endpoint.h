/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a message on a stream, whose other end need not be known when it is queued. Include
 * <agate/agate.h>.
 *
 * Its kernel packs or unpacks a buffer as a thread of the host commands, through a mailbox in
 * pinned memory and with no driver call. Or that thread binds it to a channel, after which each run
 * moves one message with no CPU in the path. All counts are on the device, so an endpoint may be
 * queued again and again, and captured into a graph. Its runs must follow one another. */
#ifndef AGATE_ENDPOINT_H
#define AGATE_ENDPOINT_H

#include <agate/base.h>
#include <agate/layout.h>

enum { AGATE_ENDPOINT_STATE_SIZE = 128, AGATE_CHANNEL_DEPTH = 2 };

typedef struct agate_endpoint agate_endpoint_t;

/* The library's own. */
typedef struct agate_mailbox {
    uint64_t command[3];     /* each word has the command's number in its top byte */
    uint32_t done, ended;    /* by the kernel: counts of commands, and of the runs outside graphs */
    uint32_t issued, queued; /* the same by the host */
    uint32_t gate;           /* a stream parks on it */
    uint32_t waiting;
} agate_mailbox_t;

typedef struct agate_endpoint_options {
    size_t struct_size;
    void *base;
    const agate_layout_t *layout; /* NULL if the bytes at `base` are one block */
    size_t size;
    bool unpack;

    /* Pinned memory, and aligned device memory. Both start as zero, and may go on to another
     * endpoint together, once every run has ended. A command that none has taken is dropped. */
    agate_mailbox_t *mailbox;
    void *state;
} agate_endpoint_options_t;

/* For any stream in the context of this one. Answers AGATE_ERR_UNSUPPORTED if that lacks kernels or
 * AGATE_CAP_STREAM_VALUES, or does not reach the buffer. It may wait for the context, as
 * agate_layout_prepare() does. What the options point to must outlast the queued work and the
 * graphs. Pairs with agate_endpoint_destroy(), which does not wait, and ignores NULL. */
AGATE_API agate_status_t agate_endpoint_create(agate_stream_t *stream,
                                               const agate_endpoint_options_t *options,
                                               agate_endpoint_t **endpoint);
AGATE_API agate_status_t agate_endpoint_destroy(agate_endpoint_t *endpoint);

/* Queues a run of each, several to a launch of about `lanes` blocks of threads. They are in no
 * order, and a run's last copy is over only once each of its blocks has had a place on the device.
 * It never waits, allocates or loads a kernel. The kernel polls; if the stream `parks`, as a
 * time-sliced device needs, it starts only once each of its endpoints has something to do. */
AGATE_API agate_status_t agate_endpoints_async(agate_endpoint_t *const *endpoints, size_t count,
                                               size_t lanes, bool parks, agate_stream_t *stream);

/* Whether every run that was queued outside a graph has ended. It calls no driver. */
AGATE_API agate_status_t agate_endpoint_query(const agate_endpoint_t *endpoint, bool *done);

/* Nor do the rest, which one thread at a time may call for an endpoint. */

typedef enum agate_endpoint_need {
    AGATE_ENDPOINT_IDLE = 0,    /* every command is done, and no run waits */
    AGATE_ENDPOINT_BUSY = 1,    /* a command is not done yet */
    AGATE_ENDPOINT_ASKING = 2,  /* a run waits for a command; if it is bound, the peer has closed */
    AGATE_ENDPOINT_WAITING = 3, /* a run waits for the other end of its channel */
} agate_endpoint_need_t;

AGATE_API agate_status_t agate_endpoint_poll(const agate_endpoint_t *endpoint,
                                             agate_endpoint_need_t *need);

/* Whether a run has been in one and the same wait since the last call. */
AGATE_API agate_status_t agate_endpoint_is_stalled(agate_endpoint_t *endpoint, bool *is_stalled);

/* Has the present run, or else the next, copy bytes [offset, offset + size) of the packed form to
 * or from `packed`, which a kernel must reach. The run ends with a command that `is_last`. The
 * endpoint must not be busy. */
AGATE_API agate_status_t agate_endpoint_command(agate_endpoint_t *endpoint, void *packed,
                                                size_t offset, size_t size, bool is_last);

/* The library's own. It is in pinned memory that both ends share, and starts as zero. */
typedef struct agate_channel_control {
    uint32_t is_closed[2]; /* by the end that packs, and by the one that unpacks */
    uint32_t gates[2];     /* each end parks on its own, which has a byte for each slot */
} agate_channel_control_t;

/* How much device memory a channel needs for messages of that size, and how much of that must start
 * as zero. */
AGATE_API agate_status_t agate_channel_size(size_t message_size, size_t *size, size_t *zeroed);

/* Both ends of a channel must be bound with the same flags. */
typedef enum agate_channel_flag {
    /* The stream of either end parks. */
    AGATE_CHANNEL_PARKS = 1,
    /* Both ends run on one device and have their buffers in its memory, so its own fences do. */
    AGATE_CHANNEL_ONE_DEVICE = 2,
} agate_channel_flag_t;

/* Binds it for good; `memory` is 256-byte aligned. This is a command that ends no run. The n-th run
 * of one end meets the n-th of the other, and AGATE_CHANNEL_DEPTH messages are buffered. An end
 * whose stream parks must be bound before it is queued. */
AGATE_API agate_status_t agate_endpoint_bind(agate_endpoint_t *endpoint, void *memory,
                                             agate_channel_control_t *control, size_t message_size,
                                             unsigned flags);

/* Says of the end that unpacks, or of the other, that it will run no more. A run of its peer that
 * would wait for it asks for a command instead. */
AGATE_API agate_status_t agate_channel_close(agate_channel_control_t *control, bool unpacks);

#endif
