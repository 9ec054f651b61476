/* SPDX-License-Identifier: BSD-3-Clause */
#include "meeting.h"

#include "job.h"
#include "segment.h"

#include <agate/agate.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { ARRIVAL_ATTEMPTS = 100, ARRIVAL_PAUSE_US = 1000 };

struct welcome {
    uint64_t roster;
    int64_t count;
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static int door = -1; /* the host's listener, or a guest's connection */
static bool is_guest;

static bool is_same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

static bool say(int connection, const void *message, size_t size, int fd)
{
    union control control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr header = {.msg_iov = &(struct iovec){(void *) message, size},
                            .msg_iovlen = 1,
                            .msg_control = fd >= 0 ? &control : NULL,
                            .msg_controllen = fd >= 0 ? sizeof control : 0};
    return TEMP_FAILURE_RETRY(sendmsg(connection, &header, MSG_NOSIGNAL)) == (ssize_t) size;
}

/* With `fd`, the message must bring a descriptor. */
static bool hear(int connection, void *message, size_t size, int *fd)
{
    union control control = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){message, size},
                            .msg_iovlen = 1,
                            .msg_control = fd ? &control : NULL,
                            .msg_controllen = fd ? CMSG_LEN(sizeof *fd) : 0};
    if (TEMP_FAILURE_RETRY(recvmsg(connection, &header, MSG_CMSG_CLOEXEC)) != (ssize_t) size) {
        return false;
    }
    if (fd) {
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    }
    return !fd || control.header.cmsg_len == CMSG_LEN(sizeof *fd);
}

void meeting_leave(void)
{
    if (door >= 0) {
        close(door);
    }
    door = -1;
    is_guest = false;
}

void meeting_arrive(void)
{
    /* An abstract name, which goes with the socket. Releases need not agree on shared memory. */
    uint64_t job = job_name();
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                          "agate-%s-node-%016" PRIx64, agate_version(), job);
    socklen_t size = (socklen_t) (offsetof(struct sockaddr_un, sun_path) + 1 + (size_t) length);

    for (int attempt = 0; job != 0 && attempt < ARRIVAL_ATTEMPTS; attempt++) {
        door = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (door < 0 || (bind(door, (struct sockaddr *) &address, size) == 0 &&
                         listen(door, MAX_ATTENDEES) == 0)) {
            return;
        }
        int error = connect(door, (struct sockaddr *) &address, size) == 0 ? 0 : errno;
        is_guest = error == 0 && is_same_user(door) && fcntl(door, F_SETFL, 0) == 0;
        if (is_guest) {
            return;
        }
        meeting_leave();
        if (error != ECONNREFUSED) {
            return;
        }
        usleep(ARRIVAL_PAUSE_US); /* the host has the name, and is about to listen */
    }
}

static bool attend(const struct attendee *self, const struct agenda *agenda)
{
    struct welcome welcome;
    int fd = -1;
    if (!say(door, self, sizeof *self, -1) || !hear(door, &welcome, sizeof welcome, &fd)) {
        return false;
    }
    bool ready = segment_open(fd) >= 0 && agenda->read_roster(welcome.roster, (int) welcome.count);
    return ready && say(door, &ready, sizeof ready, -1) && hear(door, &ready, sizeof ready, NULL);
}

static int by_rank(const void *a, const void *b)
{
    return ((const struct attendee *) a)->world_rank - ((const struct attendee *) b)->world_rank;
}

static bool is_worth_holding(struct attendee *attendees, int count)
{
    qsort(attendees, count, sizeof *attendees, by_rank);
    bool any_devices = false;
    for (int i = 0; i < count; i++) {
        if (attendees[i].world_size != attendees[0].world_size ||
            (i > 0 && attendees[i].world_rank == attendees[i - 1].world_rank)) {
            return false;
        }
        any_devices |= attendees[i].may_have_devices;
    }
    return any_devices && attendees[0].world_size > 1;
}

static bool chair(const int *guests, int guest_count, struct attendee *attendees,
                  const struct agenda *agenda)
{
    bool well = true;
    for (int i = 0; well && i < guest_count; i++) {
        well = hear(guests[i], &attendees[i + 1], sizeof *attendees, NULL);
    }
    int count = guest_count + 1;
    int fd = well && is_worth_holding(attendees, count) ? segment_open(-1) : -1;
    struct welcome welcome = {fd >= 0 ? agenda->write_roster(attendees, count) : 0, count};
    well = welcome.roster != 0 && agenda->read_roster(welcome.roster, count);
    for (int i = 0; well && i < guest_count; i++) {
        bool ready;
        well = say(guests[i], &welcome, sizeof welcome, fd) &&
               hear(guests[i], &ready, sizeof ready, NULL);
    }
    for (int i = 0; well && i < guest_count; i++) {
        say(guests[i], &well, sizeof well, -1); /* one that has died by now is noticed later */
    }
    return well;
}

/* A guest that is not let in, or hears no more, goes on without the others. */
static bool host(const struct attendee *self, const struct agenda *agenda)
{
    static struct attendee attendees[MAX_ATTENDEES];
    static int guests[MAX_ATTENDEES - 1];
    int count = 0;
    while (door >= 0 && count < MAX_ATTENDEES - 1 &&
           (guests[count] = accept4(door, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
        if (is_same_user(guests[count])) {
            count++;
        } else {
            close(guests[count]);
        }
    }
    meeting_leave();

    attendees[0] = *self;
    bool held = chair(guests, count, attendees, agenda);
    while (count > 0) {
        close(guests[--count]);
    }
    return held;
}

bool meeting_hold(const struct attendee *self, const struct agenda *agenda)
{
    bool held = is_guest ? attend(self, agenda) : host(self, agenda);
    meeting_leave();
    return held;
}
