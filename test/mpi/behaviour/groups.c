/* SPDX-License-Identifier: BSD-3-Clause */
/* Collectives on topologies and intercommunicators, in the cases in which libraries disagree or
 * fail, so that the differential test cannot judge them. They need all their ranks on one node. */
#include "trial.h"

enum { BLOCK = 3, MOST_EDGES = 100 };

static int first_of(int owner, int block)
{
    return 10000 * owner + BLOCK * block;
}

static void exchange(const int *input, int *output, MPI_Comm comm, bool is_blocking)
{
    MPI_Request request = MPI_REQUEST_NULL;
    ASSERT_MPI(is_blocking
                   ? MPI_Neighbor_alltoall(input, BLOCK, MPI_INT, output, BLOCK, MPI_INT, comm)
                   : MPI_Ineighbor_alltoall(input, BLOCK, MPI_INT, output, BLOCK, MPI_INT, comm,
                                            &request));
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it does not know that call */
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

/* Libraries differ in which of the two edges a block comes by, if they lead to the same rank. */
START_TEST(a_rank_that_is_its_own_neighbour_gets_what_the_library_gives)
{
    MPI_Comm grid;
    int input[4 * BLOCK], expected[4 * BLOCK], *output = device_ramp(4 * BLOCK, -100);
    ASSERT_MPI(MPI_Cart_create(MPI_COMM_SELF, 2, (int[]){1, 1}, (int[]){0, 1}, 0, &grid));
    for (int i = 0; i < 4 * BLOCK; i++) {
        input[i] = i;
    }
    exchange(input, expected, grid, _i);
    exchange(input, output, grid, _i);
    assert_ramp(output, 2 * BLOCK, -100);
    for (size_t block = 2; block < 4; block++) {
        assert_ramp(output + block * BLOCK, BLOCK, expected[block * BLOCK]);
    }
    ASSERT_MPI(MPI_Comm_free(&grid));
}
END_TEST

/* More of them than one batch of copies holds. */
START_TEST(the_edges_between_two_ranks_pair_up_in_order)
{
    MPI_Comm graph, parent = _i / 2 ? MPI_COMM_SELF : WORLD;
    int size, own, to[MOST_EDGES], from[MOST_EDGES], weights[MOST_EDGES] = {0};
    ASSERT_MPI(MPI_Comm_size(parent, &size));
    ASSERT_MPI(MPI_Comm_rank(parent, &own));
    for (int i = 0; i < MOST_EDGES; i++) {
        to[i] = (own + i) % size;
        from[i] = (own + size * MOST_EDGES - i) % size;
    }
    ASSERT_MPI(MPI_Dist_graph_create_adjacent(parent, MOST_EDGES, from, weights, MOST_EDGES, to,
                                              weights, MPI_INFO_NULL, 0, &graph));
    int *input = device_ramp(MOST_EDGES * BLOCK, first_of(own, 0));
    int *output = device_ramp(MOST_EDGES * BLOCK, -1000);
    exchange(input, output, graph, _i % 2);
    for (size_t i = 0; i < MOST_EDGES; i++) {
        assert_ramp(output + i * BLOCK, BLOCK, first_of(from[i], (int) i));
    }
    ASSERT_MPI(MPI_Comm_free(&graph));
}
END_TEST

/* The last rank is a group by itself. */
START_TEST(each_group_scatters_the_reduction_of_the_other)
{
    MPI_Comm group, inter;
    int last = world_size() - 1, total = BLOCK * last, own = rank == last ? total : BLOCK;
    ASSERT_MPI(MPI_Comm_split(WORLD, rank == last, 0, &group));
    ASSERT_MPI(MPI_Intercomm_create(group, 0, WORLD, rank == last ? 0 : last, 7, &inter));
    int *input = device_ramp(total, first_of(rank, 0)), *output = device_ramp(own, -1);
    ASSERT_MPI(MPI_Reduce_scatter_block(input, output, own, MPI_INT, MPI_MAX, inter));
    assert_ramp(output, own, rank == last ? first_of(last - 1, 0) : first_of(last, rank));
    ASSERT_MPI(MPI_Comm_free(&inter));
    ASSERT_MPI(MPI_Comm_free(&group));
}
END_TEST

static void keep_result(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void) in, (void) inout, (void) count, (void) type;
}

/* Rank 1 is idle in the root's group. It gives no operator, where the library lets it. */
START_TEST(an_idle_rank_need_not_know_the_operator)
{
    MPI_Comm group, inter;
    MPI_Op user_op;
    int last = world_size() - 1, *input = device_ramp(BLOCK, 5), *output = device_ramp(BLOCK, -9);
    ASSERT_MPI(MPI_Op_create(keep_result, true, &user_op));
    ASSERT_MPI(MPI_Comm_split(WORLD, rank == last, 0, &group));
    ASSERT_MPI(MPI_Intercomm_create(group, 0, WORLD, rank == last ? 0 : last, 7, &inter));
    int root = rank == last ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    for (int round = 0; round < 4; round++) {
        MPI_Op op = round % 2 ? user_op : MPI_MAX;
#ifndef OPEN_MPI
        op = root == MPI_PROC_NULL ? MPI_OP_NULL : op;
#endif
        ASSERT_MPI(
            IN_MODE(round / 2, Reduce, Ireduce, input, output, BLOCK, MPI_INT, op, root, inter));
        assert_ramp(output, BLOCK, rank == 0 ? 5 : -9);
        ASSERT_MPI(IN_MODE(round / 2, Allreduce, Iallreduce, input, device_ramp(BLOCK, 0), BLOCK,
                           MPI_INT, MPI_MAX, inter));
    }
    ASSERT_MPI(MPI_Comm_free(&inter));
    ASSERT_MPI(MPI_Comm_free(&group));
    ASSERT_MPI(MPI_Op_free(&user_op));
}
END_TEST

/* Ranks 0 and 1 swap a block. Any other keeps its own, and so has nothing to show the others. */
START_TEST(a_rank_may_keep_all_of_its_data_in_place)
{
    int counts[MOST_EDGES] = {0}, places[MOST_EDGES] = {0}, *data = device_ramp(BLOCK, 10 * rank);
    int source = rank < 2 ? peer : rank;
    counts[source] = BLOCK;
    ASSERT_MPI(
        MPI_Alltoallv(MPI_IN_PLACE, counts, places, MPI_INT, data, counts, places, MPI_INT, WORLD));
    assert_ramp(data, BLOCK, 10 * source);
}
END_TEST

void add_group_cases(Suite *suite)
{
    TCase *tests = scripted_case(suite, "coll-groups");
    tcase_add_loop_test(tests, a_rank_that_is_its_own_neighbour_gets_what_the_library_gives, 0, 2);
    tcase_add_loop_test(tests, the_edges_between_two_ranks_pair_up_in_order, 0, 4);
    tcase_add_test(tests, each_group_scatters_the_reduction_of_the_other);
    tcase_add_test(tests, a_rank_may_keep_all_of_its_data_in_place);
    tcase_add_test(scripted_case(suite, "coll-idle"), an_idle_rank_need_not_know_the_operator);
}
