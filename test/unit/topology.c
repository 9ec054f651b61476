/* SPDX-License-Identifier: BSD-3-Clause */
/* Locality on two_sockets.xml, where sim's devices 0 and 1 are on package 0, and 2 and 3 on
 * package 1. Even CPUs are on package 0, and odd ones on package 1. */
#include "test/support/testing.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static cpu_set_t binding;

/* Takes the place of the C library's, so that no test depends on this machine's CPUs. */
__attribute__((visibility("default"))) int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set)
{
    (void) pid;
    memset(set, 0, size);
    memcpy(set, &binding, size < sizeof binding ? size : sizeof binding);
    return 0;
}

static void bind_to(unsigned cpus)
{
    CPU_ZERO(&binding);
    for (int cpu = 0; cpu < 32; cpu++) {
        if ((cpus >> cpu & 1) != 0) {
            CPU_SET(cpu, &binding);
        }
    }
}

static void start(const char *devices)
{
    bind_to(0xf);
    set_param("accelerator", "sim");
    set_param("accelerator_sim_devices", devices);
    set_param("topo_xml_file", TWO_SOCKETS_XML);
    OK(agate_init());
}

static agate_locality_t locality_of(int index)
{
    agate_locality_t locality = AGATE_SIZED(agate_locality_t);
    agate_device_t *device;
    OK(agate_device_get(index, &device));
    OK(agate_device_get_locality(device, &locality));
    return locality;
}

START_TEST(each_device_has_its_socket_cores_and_nearest_nic)
{
    static const char *const nics[] = {"mlx5_0", "mlx5_1", "mlx5_2", "mlx5_2"};
    start("5");
    for (int index = 0; index < 4; index++) {
        agate_locality_t locality = locality_of(index);
        ck_assert(locality.known);
        ck_assert_int_eq(locality.package, index / 2);
        ck_assert_int_eq(locality.numa_node, index / 2);
        ck_assert_str_eq(locality.cpus, index < 2 ? "0,2" : "1,3");
        ck_assert_str_eq(locality.nic, nics[index]);
    }
    ck_assert_int_eq(locality_of(1).nic_pci.bus, 0x12);
    agate_locality_t missing = locality_of(4);
    ck_assert(!missing.known && missing.package == -1 && missing.numa_node == -1);
    ck_assert_str_eq(missing.cpus, "0-3");
    OK(agate_finalize());
}
END_TEST

static int device_for(int rank, int size, unsigned cpus)
{
    agate_device_t *device;
    int index;
    bind_to(cpus);
    OK(agate_device_for_local_rank(rank, size, &device));
    OK(agate_device_get_index(device, &index));
    return index;
}

START_TEST(bound_ranks_share_out_their_sockets_devices_evenly)
{
    start("4");
    for (int size = 4; size <= 16; size *= 2) {
        for (int dealt_in_turn = 0; dealt_in_turn < 2; dealt_in_turn++) {
            int users[4] = {0};
            for (int rank = 0; rank < size; rank++) {
                int package = dealt_in_turn ? rank % 2 : rank / (size / 2);
                int index = device_for(rank, size, 1U << package);
                ck_assert_int_eq(index / 2, package);
                ck_assert_int_le(++users[index], size / 4);
            }
        }
    }
    OK(agate_finalize());
}
END_TEST

START_TEST(unbound_ranks_spread_over_all_devices)
{
    agate_device_t *device;
    start("4");
    for (int rank = 0; rank < 8; rank++) {
        ck_assert_int_eq(device_for(rank, 8, 0xf), rank / 2);
    }
    ck_assert_int_eq(device_for(1, 2, 0xf), 2);
    ck_assert_int_eq(device_for(3, 4, 0x100), 3); /* near to none */
    FAILS(agate_device_for_local_rank(4, 4, &device), AGATE_ERR_INVALID_ARGUMENT, "no rank 4");
    OK(agate_finalize());
}
END_TEST

/* The nodes that the kernel was told to prefer for pinned memory of device 0. */
static unsigned long preferred_nodes(const char *bind)
{
    agate_alloc_options_t options = {sizeof options, AGATE_MEMORY_PINNED, AGATE_ALLOC_DURABLE, NULL,
                                     0};
    unsigned long nodes[16] = {0};
    agate_device_t *device;
    void *ptr;
    int mode;
    setenv("HWLOC_THISSYSTEM", "1", 1); /* every machine has the file's node 0 */
    set_param("topo_bind_pinned", bind);
    start("4");
    OK(agate_device_get(0, &device));
    OK(agate_mem_alloc_with(device, 1 << 20, &options, &ptr));
    ck_assert_int_eq(syscall(SYS_get_mempolicy, &mode, nodes, 8 * sizeof nodes, ptr, MPOL_F_ADDR),
                     0);
    OK(agate_finalize());
    return nodes[0];
}

START_TEST(pinned_memory_is_put_on_the_devices_numa_node)
{
    ck_assert_uint_eq(preferred_nodes("on"), 1);
    ck_assert_uint_eq(preferred_nodes("off"), 0);
}
END_TEST

int main(void)
{
    const TTest *tests[] = {
        each_device_has_its_socket_cores_and_nearest_nic,
        bound_ranks_share_out_their_sockets_devices_evenly,
        unbound_ranks_spread_over_all_devices,
        pinned_memory_is_put_on_the_devices_numa_node,
    };
    int mode;
    bool has_numa = syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0) == 0;
    if (!has_numa) {
        puts("pinned_memory_is_put_on_the_devices_numa_node is left out: the kernel refuses NUMA "
             "calls");
    }
    return run_tests("topology", tests, COUNT_OF(tests) - !has_numa);
}
