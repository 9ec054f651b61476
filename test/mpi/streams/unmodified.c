/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the thread level that MPI_Init gives. With -DSTREAMS it is a program as one writes it for
 * MPICH, in C that is C++ too, which sends itself a message. */
#include <agate/agate.h>
#include <agate/mpix.h>

#include <stdio.h>

#ifdef STREAMS
static int send_to_self(MPI_Info info, int value)
{
    int received = 0;
    MPIX_Stream stream;
    MPI_Comm comm;
    MPI_Status status;
    MPIX_Stream_create(info, &stream);
    MPIX_Stream_comm_create(MPI_COMM_SELF, stream, &comm);
    if (info == MPI_INFO_NULL) {
        MPI_Sendrecv(&value, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, comm, &status);
    } else {
        MPIX_Send_enqueue(&value, 1, MPI_INT, 0, 0, comm);
        MPIX_Recv_enqueue(&received, 1, MPI_INT, 0, 0, comm, &status);
    }
    MPI_Comm_free(&comm);
    MPIX_Stream_free(&stream);
    return received;
}

static void use_streams(void)
{
    agate_device_t *device;
    agate_stream_t *stream;
    MPI_Info info;
    if (agate_device_get(0, &device) || agate_stream_create(device, &stream)) {
        return;
    }
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "agate_stream_t");
    MPIX_Info_set_hex(info, "value", &stream, sizeof(agate_stream_t *));
    printf("received %d and %d\n", send_to_self(info, 7), send_to_self(MPI_INFO_NULL, 8));
    MPI_Info_free(&info);
}
#endif

int main(int argc, char **argv)
{
    int level;
    MPI_Init(&argc, &argv);
    MPI_Query_thread(&level);
    puts(level == MPI_THREAD_MULTIPLE ? "threads" : "no threads");
#ifdef STREAMS
    use_streams();
#endif
    return MPI_Finalize();
}
