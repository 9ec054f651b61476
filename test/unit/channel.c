/* SPDX-License-Identifier: BSD-3-Clause */
/* The socket between an owner and its peers. */
#include "test/support/testing.h"

#include "rcache/channel.h"

#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, PATIENCE_MS = 30000 };

static uint64_t listen_as_owner(int *listener)
{
    uint64_t owner = (uint64_t) getpid() << 1; /* a real owner's name is odd */
    OK(channel_listen(owner, listener));
    return owner;
}

START_TEST(message_of_another_size_is_refused_and_its_descriptor_closed)
{
    int listener, ours, theirs, fd;
    char bytes[16] = "";
    OK(channel_connect(listen_as_owner(&listener), PATIENCE_MS, &ours));
    OK(channel_accept(listener, &theirs));
    int descriptors = open_descriptor_count();
    for (size_t size = 7; size <= 9; size += 2) {
        OK(channel_send(ours, bytes, size, listener));
        FAILS(channel_receive(theirs, bytes, 8, &fd), AGATE_ERR_SYSTEM, "nonsense");
        ck_assert_int_eq(open_descriptor_count(), descriptors);
    }
    OK(channel_send(ours, bytes, 8, listener));
    OK(channel_receive(theirs, bytes, 8, &fd));
    ck_assert_int_eq(open_descriptor_count(), descriptors + 1);
}
END_TEST

START_TEST(each_end_refuses_another_user)
{
    int listener, connection, status;
    uint64_t owner = listen_as_owner(&listener);
    pid_t child = fork();
    if (child == 0) {
        _exit(setuid(NOBODY) != 0 ||
              channel_connect(owner, PATIENCE_MS, &connection) != AGATE_ERR_SYSTEM ||
              strstr(agate_error_detail(), "belongs to user 0") == NULL);
    }
    ck_assert_int_eq(poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1), 1);
    OK(channel_accept(listener, &connection));
    FAILS(channel_admit(connection), AGATE_ERR_SYSTEM, "belongs to user 65534");
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST

int main(void)
{
    const TTest *tests[] = {message_of_another_size_is_refused_and_its_descriptor_closed,
                            each_end_refuses_another_user};
    bool root = geteuid() == 0;
    if (!root) {
        puts("each_end_refuses_another_user is left out: only root can become another user");
    }
    return run_tests("channel", tests, root ? 2 : 1);
}
