/* SPDX-License-Identifier: BSD-3-Clause */
#include "boot/bootstrap.h"

#include "boot/job.h"
#include "mem/segment.h"
#include "util/quiet_thread.h"

#include <agate/agate.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { ATTEMPTS = 100, ATTEMPT_PAUSE_US = 1000, ANSWER_TIMEOUT_S = 30 };

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static atomic_int listener = -1;
static pthread_t server;

static bool is_same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

static void send_descriptor(int connection, int fd)
{
    union control control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr header = {.msg_iov = &(struct iovec){&(char){0}, 1},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    TEMP_FAILURE_RETRY(sendmsg(connection, &header, MSG_NOSIGNAL));
}

/* -1 if none came. */
static int receive_descriptor(int connection)
{
    int fd = -1;
    union control control = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){&(char){0}, 1},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_LEN(sizeof fd)};
    struct timeval timeout = {.tv_sec = ANSWER_TIMEOUT_S};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (TEMP_FAILURE_RETRY(recvmsg(connection, &header, MSG_CMSG_CLOEXEC)) == 1 &&
        control.header.cmsg_len == CMSG_LEN(sizeof fd)) {
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    }
    return fd;
}

/* After any failure the socket is closed, so that those who wait fail at once. */
static void *serve(void *socket)
{
    int fd = (int) (intptr_t) socket;
    for (int connection;
         (connection = (int) TEMP_FAILURE_RETRY(accept4(fd, NULL, NULL, SOCK_CLOEXEC))) >= 0;) {
        if (is_same_user(connection)) {
            send_descriptor(connection, segment_fd());
        }
        close(connection);
    }
    shutdown(fd, SHUT_RDWR);
    if (atomic_exchange(&listener, -1) >= 0) {
        pthread_detach(pthread_self());
        close(fd);
    }
    return NULL;
}

static void *create_and_serve(int fd, size_t root_size)
{
    void *root = segment_open(-1, root_size);
    listener = fd;
    if (!root || listen(fd, SOMAXCONN) != 0 ||
        quiet_thread_create(&server, serve, (void *) (intptr_t) fd) != 0) {
        bootstrap_disown();
    }
    return root;
}

void *bootstrap_connect(size_t root_size)
{
    /* An abstract name, which goes with the socket. Releases need not agree on shared memory. */
    uint64_t job = job_name();
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                          "agate-%s-segment-%016" PRIx64, agate_version(), job);
    socklen_t size = (socklen_t) (offsetof(struct sockaddr_un, sun_path) + 1 + (size_t) length);

    int segment = -1;
    for (int attempt = 0, fd; job != 0 && attempt < ATTEMPTS &&
                              (fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) >= 0;
         attempt++) {
        if (bind(fd, (struct sockaddr *) &address, size) == 0) {
            return create_and_serve(fd, root_size);
        }
        int error = connect(fd, (struct sockaddr *) &address, size) == 0 ? 0 : errno;
        segment = error == 0 && is_same_user(fd) ? receive_descriptor(fd) : -1;
        close(fd);
        if (error != ECONNREFUSED) {
            break;
        }
        usleep(ATTEMPT_PAUSE_US); /* the first rank has the name, and is about to listen */
    }
    return segment_open(segment, root_size);
}

void bootstrap_close(void)
{
    int fd = atomic_exchange(&listener, -1);
    if (fd >= 0) {
        shutdown(fd, SHUT_RDWR);
        pthread_join(server, NULL);
        close(fd);
    }
}

void bootstrap_disown(void)
{
    int fd = atomic_exchange(&listener, -1);
    if (fd >= 0) {
        close(fd);
    }
}
