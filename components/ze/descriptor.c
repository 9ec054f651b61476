/* SPDX-License-Identifier: BSD-3-Clause */
/* Intel's IPC handles, for memory and for event pools, begin with a file descriptor of the process
 * that made them. The core carries a duplicate to the peer, which writes its own number in. */
#include "ze.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the numbers that are handed out from moment to moment; see loan_end(). */
enum { LOAN_FLOOR = 256 };

agate_status_t descriptor_duplicate(int fd, int *duplicate)
{
    *duplicate = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *duplicate >= 0 ? AGATE_SUCCESS : FAIL_SYSTEM("duplicate a file descriptor");
}

agate_status_t descriptor_in_handle(const char *handle, int ordinal, int *fd)
{
    memcpy(fd, handle, sizeof *fd);
    /* With no kernel driver beneath it, Intel's reports success and descriptor 0. */
    if (*fd <= 0) {
        return FAIL(AGATE_ERR_UNSUPPORTED,
                    "the driver of ze device %d gave an IPC handle with no file in it", ordinal);
    }
    return AGATE_SUCCESS;
}

agate_status_t loan_begin(char *handle, int fd, struct loan *loan)
{
    /* A new driver takes a handle whose number is unchanged to be untouched, and fetches that
     * descriptor from the owner, which may have closed it. So the number has to differ. */
    int owners;
    memcpy(&owners, handle, sizeof owners);
    loan->fd = fcntl(fd, F_DUPFD_CLOEXEC, LOAN_FLOOR);
    if (loan->fd >= 0 && loan->fd == owners) {
        loan->fd = fcntl(fd, F_DUPFD_CLOEXEC, LOAN_FLOOR);
        close(owners);
    }
    struct stat file;
    if (loan->fd < 0 || fstat(loan->fd, &file) != 0) {
        agate_status_t status = FAIL_SYSTEM("duplicate a peer's file descriptor");
        if (loan->fd >= 0) {
            close(loan->fd);
        }
        loan->fd = -1;
        return status;
    }
    loan->device = file.st_dev;
    loan->inode = file.st_ino;
    memcpy(handle, &loan->fd, sizeof loan->fd);
    return AGATE_SUCCESS;
}

/* Whether the driver closes an event pool's descriptor depends on its version and on the hardware,
 * so it is closed here only if it is still the same file. */
void loan_end(struct loan *loan)
{
    struct stat file;
    if (loan->fd >= 0 && fstat(loan->fd, &file) == 0 && file.st_dev == loan->device &&
        file.st_ino == loan->inode) {
        close(loan->fd);
    }
    loan->fd = -1;
}

/* One byte with two descriptors attached. */
struct parcel {
    struct msghdr message;
    struct iovec vector;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
};

static void parcel_init(struct parcel *parcel)
{
    *parcel = (struct parcel){.message = {.msg_iov = &parcel->vector,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control},
                              .vector = {&parcel->byte, 1}};
}

/* The result is a socket on which the two are waiting. */
agate_status_t descriptors_pack(const int fds[2], int *packed)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return FAIL_SYSTEM("make a socket");
    }
    struct parcel parcel;
    parcel_init(&parcel);
    struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(2 * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(parcel.control, &header, sizeof header);
    memcpy(parcel.control + CMSG_LEN(0), fds, 2 * sizeof(int));
    agate_status_t status = AGATE_SUCCESS;
    if (sendmsg(ends[0], &parcel.message, MSG_NOSIGNAL) == 1) {
        *packed = ends[1];
    } else {
        status = FAIL_SYSTEM("send file descriptors");
        close(ends[1]);
    }
    close(ends[0]);
    return status;
}

agate_status_t descriptors_unpack(int packed, int fds[2])
{
    struct parcel parcel;
    parcel_init(&parcel);
    if (recvmsg(packed, &parcel.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) {
        return FAIL_SYSTEM("receive file descriptors");
    }
    const struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    size_t count = 0;
    if (header != NULL && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds, CMSG_DATA(header), count * sizeof(int));
    }
    if (count == 2) {
        return AGATE_SUCCESS;
    }
    if (count == 1) {
        close(fds[0]);
    }
    return FAIL(AGATE_ERR_SYSTEM,
                "ze received %zu of a shared event's 2 file descriptors; is ulimit -n reached?",
                count);
}
