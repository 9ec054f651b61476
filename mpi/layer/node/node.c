/* SPDX-License-Identifier: BSD-3-Clause */
#include "node.h"

#include "../comm.h"
#include "digest.h"
#include "meeting.h"
#include "peers.h"
#include "pool.h"
#include "segment.h"
#include "traffic.h"

#include <unistd.h>

/* Everyone on the machine, which pretend nodes divide. A square of links follows. */
struct roster {
    int64_t pretend_size;
    bool is_route_off;
    struct member members[];
};

enum { UNANSWERED_TAG = 32767 };

struct node node;

static struct extent roster_extent;
static int roster_count;
static int first_member; /* of this node, in the roster */
static int world_rank;

/* Unlike `node`, these are known when the route is off too. */
static int local_ranks[MAX_ATTENDEES];
static int local_count;

int node_world_ranks(const int **ranks)
{
    *ranks = local_count > 0 ? local_ranks : &world_rank;
    return local_count > 0 ? local_count : 1;
}

static size_t roster_size(size_t count)
{
    return sizeof(struct roster) + count * (sizeof(struct member) + count * sizeof(struct link));
}

struct link *node_link(int from, int to)
{
    struct roster *roster = roster_extent.memory;
    struct link *links = (struct link *) &roster->members[roster_count];
    return &links[(first_member + to) * roster_count + from];
}

bool node_peer_died(int member)
{
    return member != node.rank && !segment_mark_is_held(first_member + member) &&
           node.members[member].leaving != LEAVING_RECEIVES_NO_MORE;
}

uint64_t node_gpu_name(const agate_device_t *device)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    agate_device_get_info(device, &info);
    return digest_add_bytes(0, info.uuid, sizeof info.uuid) | 1;
}

static uint64_t write_roster(const struct attendee *attendees, int count)
{
    struct extent extent;
    if (!segment_alloc(roster_size(count), SEGMENT_NEEDED, &extent)) {
        return 0;
    }
    struct roster *roster = extent.memory;
    roster->pretend_size = layer.pretend_node_size;
    for (int i = 0; i < count; i++) {
        roster->members[i].world_rank = attendees[i].world_rank;
        roster->is_route_off |= !attendees[i].wants_route;
    }
    uint64_t offset = extent.offset;
    segment_unmap(&extent);
    return offset;
}

static bool read_roster(uint64_t offset, int count)
{
    if (!segment_map(offset, roster_size(count), &roster_extent)) {
        return false;
    }
    struct roster *roster = roster_extent.memory;
    roster_count = count;
    int64_t pretend = roster->pretend_size;
    for (int i = 0; i < count; i++) {
        int rank = roster->members[i].world_rank;
        if (pretend == 0 || rank / pretend == world_rank / pretend) {
            first_member = node.size++ == 0 ? i : first_member;
            node.rank = rank == world_rank ? i - first_member : node.rank;
        }
    }
    node.members = &roster->members[first_member];
    node.is_crowded = count > sysconf(_SC_NPROCESSORS_ONLN);
    return roster->is_route_off ||
           (segment_hold_mark(first_member + node.rank) && peers_start() && traffic_start());
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the oldest last. So this runs
 * after the callbacks of the program, which may still send, and while MPI still works. */
static int on_finalize(MPI_Comm comm, int key, void *value, void *extra)
{
    (void) comm, (void) key, (void) value, (void) extra;
    traffic_conclude();
    REAL(MPI_Cancel)(&node.unanswered);
    REAL(MPI_Wait)(&node.unanswered, MPI_STATUS_IGNORE);
    return REAL(MPI_Comm_free)(&node.self);
}

void node_start(void)
{
    static const struct agenda agenda = {write_roster, read_roster};
    int world_size, level, keyval;
    REAL(MPI_Comm_rank)(MPI_COMM_WORLD, &world_rank);
    REAL(MPI_Comm_size)(MPI_COMM_WORLD, &world_size);
    REAL(MPI_Query_thread)(&level);
    bool may_have_devices = true;
    if (layer.active) {
        agate_device_memory_possible(&may_have_devices);
    }
    const struct attendee self = {.world_rank = world_rank,
                                  .world_size = world_size,
                                  .wants_route = layer.active && layer.node_route != NODE_ROUTE_OFF,
                                  .may_have_devices = may_have_devices};
    bool has_met = meeting_hold(&self, &agenda);
    for (local_count = 0; has_met && local_count < node.size; local_count++) {
        local_ranks[local_count] = node.members[local_count].world_rank;
    }
    if (!has_met || ((const struct roster *) roster_extent.memory)->is_route_off) {
        node_stop();
        return;
    }
    node.is_open = true;
    node.is_threaded = level == MPI_THREAD_MULTIPLE;
    REAL(MPI_Comm_dup)(MPI_COMM_SELF, &node.self);
    REAL(MPI_Irecv)(NULL, 0, MPI_BYTE, 0, UNANSWERED_TAG, node.self, &node.unanswered);
    REAL(MPI_Comm_create_keyval)(comm_attribute_stays, on_finalize, &keyval, NULL);
    REAL(MPI_Comm_set_attr)(MPI_COMM_SELF, keyval, NULL);
    REAL(MPI_Comm_free_keyval)(&keyval);
}

void node_stop(void)
{
    traffic_stop();
    pool_stop();
    peers_stop();
    segment_unmap(&roster_extent);
    segment_close();
    node = (struct node){0};
}
