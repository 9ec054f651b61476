/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/channel.h"

#include "util/base.h"
#include "util/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The owner serves one peer at a time, so it does not wait long for any. */
enum { OWNER_PATIENCE_MS = 2000 };

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static socklen_t address_of(uint64_t owner, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "agate-%016" PRIx64, owner);
    return (socklen_t) (offsetof(struct sockaddr_un, sun_path) + 1 + (size_t) length);
}

static agate_status_t set_patience(int connection, int64_t milliseconds)
{
    struct timeval limit = {milliseconds / 1000, milliseconds % 1000 * 1000};
    if (setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) != 0 ||
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) != 0) {
        return FAIL_ERRNO("cannot set a socket's time limit");
    }
    return AGATE_SUCCESS;
}

static agate_status_t check_peer(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        return FAIL_ERRNO("cannot learn who is at the other end of a socket");
    }
    if (peer.uid != geteuid()) {
        return FAIL(AGATE_ERR_SYSTEM,
                    "the other process belongs to user %u, and this one to user %u; memory is "
                    "shared only within one user",
                    (unsigned) peer.uid, (unsigned) geteuid());
    }
    return AGATE_SUCCESS;
}

static agate_status_t close_on_failure(int *fd, agate_status_t status)
{
    if (status != AGATE_SUCCESS && *fd >= 0) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

agate_status_t channel_listen(uint64_t owner, int *listener)
{
    struct sockaddr_un address;
    socklen_t length = address_of(owner, &address);
    *listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*listener < 0 || bind(*listener, (struct sockaddr *) &address, length) != 0 ||
        listen(*listener, SOMAXCONN) != 0) {
        return close_on_failure(listener, FAIL_ERRNO("cannot open a socket for sharing"));
    }
    return AGATE_SUCCESS;
}

agate_status_t channel_accept(int listener, int *connection)
{
    *connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return *connection >= 0 || errno == EAGAIN || errno == ECONNABORTED
               ? AGATE_SUCCESS
               : FAIL_ERRNO("cannot accept a peer");
}

agate_status_t channel_admit(int connection)
{
    TRY(check_peer(connection));
    return set_patience(connection, OWNER_PATIENCE_MS);
}

static agate_status_t transfer_failure(void)
{
    if (errno == EAGAIN) {
        return FAIL(AGATE_ERR_SYSTEM, "the other process did not answer in time; is it stopped? "
                                      "(see rcache_timeout_ms)");
    }
    if (errno == ECONNREFUSED || errno == ECONNRESET || errno == EPIPE) {
        return FAIL(AGATE_ERR_NOT_FOUND, "the other process has exited or finalized, has too many "
                                         "open files, or is in another network namespace");
    }
    return FAIL_ERRNO("cannot talk to the other process");
}

static agate_status_t connect_to(int connection, uint64_t owner, int64_t patience_ms)
{
    struct sockaddr_un address;
    socklen_t length = address_of(owner, &address);
    TRY(set_patience(connection, patience_ms));
    if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *) &address, length)) != 0) {
        return transfer_failure();
    }
    return check_peer(connection);
}

agate_status_t channel_connect(uint64_t owner, int64_t patience_ms, int *connection)
{
    *connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (*connection < 0) {
        return FAIL_ERRNO("cannot open a socket");
    }
    return close_on_failure(connection, connect_to(*connection, owner, patience_ms));
}

agate_status_t channel_send(int connection, const void *message, size_t size, int fd)
{
    union control control;
    struct iovec data = {(void *) message, size};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd >= 0) {
        memset(&control, 0, sizeof control);
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        header.msg_control = &control;
        header.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(connection, &header, MSG_NOSIGNAL)) >= 0 ? AGATE_SUCCESS
                                                                               : transfer_failure();
}

agate_status_t channel_poll(int connection, int64_t deadline_ms, bool *is_ready)
{
    *is_ready = poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, 0) > 0;
    if (*is_ready || clock_coarse_ms() < deadline_ms) {
        return AGATE_SUCCESS;
    }
    errno = EAGAIN;
    return transfer_failure();
}

agate_status_t channel_receive(int connection, void *message, size_t size, int *fd)
{
    union control control;
    struct iovec data = {message, size};
    /* Room for exactly one descriptor: the kernel closes any more. */
    struct msghdr header = {.msg_iov = &data,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_LEN(sizeof *fd)};
    *fd = -1;
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(connection, &header, MSG_CMSG_CLOEXEC));
    if (received <= 0) {
        errno = received == 0 ? ECONNRESET : errno;
        return transfer_failure();
    }
    if (header.msg_controllen >= CMSG_LEN(sizeof *fd) && control.header.cmsg_type == SCM_RIGHTS) {
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    }
    if ((header.msg_flags & MSG_CTRUNC) != 0) {
        return close_on_failure(fd, FAIL(AGATE_ERR_SYSTEM, "cannot receive a file descriptor; "
                                                           "raise the limit with ulimit -n"));
    }
    if ((size_t) received != size || (header.msg_flags & MSG_TRUNC) != 0) {
        return close_on_failure(fd, FAIL(AGATE_ERR_SYSTEM, "the other process sent nonsense"));
    }
    return AGATE_SUCCESS;
}
