/* SPDX-License-Identifier: BSD-3-Clause */
/* 16-bit floats, and MPI ordered on the application's stream. Valid C11 and C++17;
 * docs/node-collectives.md and docs/streams.md are the manuals.
 *
 * The names and signatures are MPICH's where it has them, and this
 * header may be included beside an <mpi.h> that has them too. Link with the module agate-mpi-ABI.
 * Any thread may make these calls. Their errors go to the communicator's handler, or to
 * MPI_COMM_WORLD's if there is no communicator. */
#ifndef AGATE_MPIX_H
#define AGATE_MPIX_H

#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* IEEE binary16, and bfloat16. Each is the library's own type if it has one. Otherwise it is no
 * constant, and is valid only while MPI is initialised. */
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 50000000 && !defined(I_MPI_NUMVERSION)
#undef MPIX_C_FLOAT16 /* a type that is made of that one is empty */
#endif
#ifndef MPIX_C_FLOAT16
#define MPIX_C_FLOAT16 MPIX_Type_float16()
#endif
#if !defined(MPIX_BFLOAT16) && defined(MPIX_C_BF16)
#define MPIX_BFLOAT16 MPIX_C_BF16
#elif !defined(MPIX_BFLOAT16)
#define MPIX_BFLOAT16 MPIX_Type_bfloat16()
#endif

#ifndef MPIX_STREAM_NULL
typedef int MPIX_Stream;
#define MPIX_STREAM_NULL ((MPIX_Stream) 0x3c000000)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The layer's own types for those, on any library, or MPI_DATATYPE_NULL if MPI is not initialised.
 * They are committed, and last until MPI is finalized. */
MPI_Datatype MPIX_Type_float16(void);
MPI_Datatype MPIX_Type_bfloat16(void);

/* The first has this rank count its calls from now on, as `agate-run --report` does from the start.
 * The second gives the figures so far, as the text of one JSON object that the caller passes to
 * free(). Both are local. docs/report.md lists the fields. */
int MPIX_Statistics_start(void);
int MPIX_Statistics_get(char **json);

/* Sets `key` to the bytes at `value`, in order, as two hexadecimal digits each. */
int MPIX_Info_set_hex(MPI_Info info, const char *key, const void *value, int value_size);

/* The key "type" is "cudaStream_t", "hipStream_t", "ze_command_list_handle_t" or "agate_stream_t".
 * The key "value" holds that handle, from MPIX_Info_set_hex(info, "value", &handle, sizeof handle);
 * for the last it is an agate_stream_t pointer. The handle must stay valid until
 * MPIX_Stream_free(). Without "type" the stream stands for no device, and nothing can be queued on
 * it. An MPICH that has these calls itself keeps the streams that are not a device's. */
int MPIX_Stream_create(MPI_Info info, MPIX_Stream *stream);

/* Waits for the messages that the stream is waiting for, and returns what MPIX_Stream_progress()
 * would. The stream is freed either way. */
int MPIX_Stream_free(MPIX_Stream *stream);

/* Returns, once, the first error that a queued operation has met since the last call. That error
 * has been through its handler already. Never waits, and is not needed for progress. */
int MPIX_Stream_progress(MPIX_Stream stream);

/* A device's stream needs no such thread, so for one these do nothing. For MPIX_STREAM_NULL they
 * have a thread drive the MPI library, for as long as there were more starts than stops. */
int MPIX_Start_progress_thread(MPIX_Stream stream);
int MPIX_Stop_progress_thread(MPIX_Stream stream);

/* Collective, as MPI_Comm_dup(). A rank that queues nothing may give MPIX_STREAM_NULL. The new
 * communicator has its parent's topology, and uses up three of the library's communicators. */
int MPIX_Stream_comm_create(MPI_Comm comm, MPIX_Stream stream, MPI_Comm *newcomm);
int MPIX_Comm_get_stream(MPI_Comm comm, int idx, MPIX_Stream *stream);

/* Each of these queues its namesake on the communicator's stream: it touches its buffer only after
 * the earlier work there, and work after its completion sees the data. A status is written when
 * the stream passes, so it must last until then. All may be captured into a graph. */
int MPIX_Send_enqueue(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm);
int MPIX_Recv_enqueue(void *buf, int count, MPI_Datatype datatype, int source, int tag,
                      MPI_Comm comm, MPI_Status *status);
int MPIX_Isend_enqueue(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm, MPI_Request *request);
int MPIX_Irecv_enqueue(void *buf, int count, MPI_Datatype datatype, int source, int tag,
                       MPI_Comm comm, MPI_Request *request);
int MPIX_Wait_enqueue(MPI_Request *request, MPI_Status *status);
int MPIX_Waitall_enqueue(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses);

/* The collectives are complete at their place in the stream. They meet only each other, and all
 * ranks must run them in the same order. In a periodic dimension of one or two ranks a block
 * arrives on the opposite side, as MPI 4 says, even where the library's own calls differ. */
int MPIX_Barrier_enqueue(MPI_Comm comm);
int MPIX_Bcast_enqueue(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm);
int MPIX_Gather_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                        int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm);
int MPIX_Gatherv_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                         const int recvcounts[], const int rdispls[], MPI_Datatype recvtype,
                         int root, MPI_Comm comm);
int MPIX_Scatter_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                         int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm);
int MPIX_Scatterv_enqueue(const void *sendbuf, const int sendcounts[], const int sdispls[],
                          MPI_Datatype sendtype, void *recvbuf, int recvcount,
                          MPI_Datatype recvtype, int root, MPI_Comm comm);
int MPIX_Allgather_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                           int recvcount, MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Allgatherv_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
                            void *recvbuf, const int recvcounts[], const int rdispls[],
                            MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Alltoall_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                          int recvcount, MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Alltoallv_enqueue(const void *sendbuf, const int sendcounts[], const int sdispls[],
                           MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
                           const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Alltoallw_enqueue(const void *sendbuf, const int sendcounts[], const int sdispls[],
                           const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                           const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm);
int MPIX_Neighbor_allgather_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
                                    void *recvbuf, int recvcount, MPI_Datatype recvtype,
                                    MPI_Comm comm);
int MPIX_Neighbor_allgatherv_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
                                     void *recvbuf, const int recvcounts[], const int rdispls[],
                                     MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Neighbor_alltoall_enqueue(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
                                   void *recvbuf, int recvcount, MPI_Datatype recvtype,
                                   MPI_Comm comm);
int MPIX_Neighbor_alltoallv_enqueue(const void *sendbuf, const int sendcounts[],
                                    const int sdispls[], MPI_Datatype sendtype, void *recvbuf,
                                    const int recvcounts[], const int rdispls[],
                                    MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Neighbor_alltoallw_enqueue(const void *sendbuf, const int sendcounts[],
                                    const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
                                    void *recvbuf, const int recvcounts[], const MPI_Aint rdispls[],
                                    const MPI_Datatype recvtypes[], MPI_Comm comm);
int MPIX_Reduce_enqueue(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                        MPI_Op op, int root, MPI_Comm comm);
int MPIX_Allreduce_enqueue(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                           MPI_Op op, MPI_Comm comm);
int MPIX_Scan_enqueue(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                      MPI_Op op, MPI_Comm comm);
int MPIX_Exscan_enqueue(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                        MPI_Op op, MPI_Comm comm);
int MPIX_Reduce_scatter_enqueue(const void *sendbuf, void *recvbuf, const int recvcounts[],
                                MPI_Datatype datatype, MPI_Op op, MPI_Comm comm);
int MPIX_Reduce_scatter_block_enqueue(const void *sendbuf, void *recvbuf, int recvcount,
                                      MPI_Datatype datatype, MPI_Op op, MPI_Comm comm);

/* The large-count forms, on every library. */
int MPIX_Send_enqueue_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                        MPI_Comm comm);
int MPIX_Recv_enqueue_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                        MPI_Comm comm, MPI_Status *status);
int MPIX_Isend_enqueue_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                         MPI_Comm comm, MPI_Request *request);
int MPIX_Irecv_enqueue_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                         MPI_Comm comm, MPI_Request *request);
int MPIX_Bcast_enqueue_c(void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
                         MPI_Comm comm);
int MPIX_Gather_enqueue_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root,
                          MPI_Comm comm);
int MPIX_Gatherv_enqueue_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                           void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint rdispls[],
                           MPI_Datatype recvtype, int root, MPI_Comm comm);
int MPIX_Scatter_enqueue_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                           void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root,
                           MPI_Comm comm);
int MPIX_Scatterv_enqueue_c(const void *sendbuf, const MPI_Count sendcounts[],
                            const MPI_Aint sdispls[], MPI_Datatype sendtype, void *recvbuf,
                            MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm);
int MPIX_Allgather_enqueue_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                             void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                             MPI_Comm comm);
int MPIX_Allgatherv_enqueue_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                              void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint rdispls[],
                              MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Alltoall_enqueue_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                            void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                            MPI_Comm comm);
int MPIX_Alltoallv_enqueue_c(const void *sendbuf, const MPI_Count sendcounts[],
                             const MPI_Aint sdispls[], MPI_Datatype sendtype, void *recvbuf,
                             const MPI_Count recvcounts[], const MPI_Aint rdispls[],
                             MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Alltoallw_enqueue_c(const void *sendbuf, const MPI_Count sendcounts[],
                             const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
                             void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint rdispls[],
                             const MPI_Datatype recvtypes[], MPI_Comm comm);
int MPIX_Neighbor_allgather_enqueue_c(const void *sendbuf, MPI_Count sendcount,
                                      MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                                      MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Neighbor_allgatherv_enqueue_c(const void *sendbuf, MPI_Count sendcount,
                                       MPI_Datatype sendtype, void *recvbuf,
                                       const MPI_Count recvcounts[], const MPI_Aint rdispls[],
                                       MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Neighbor_alltoall_enqueue_c(const void *sendbuf, MPI_Count sendcount,
                                     MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                                     MPI_Datatype recvtype, MPI_Comm comm);
int MPIX_Neighbor_alltoallv_enqueue_c(const void *sendbuf, const MPI_Count sendcounts[],
                                      const MPI_Aint sdispls[], MPI_Datatype sendtype,
                                      void *recvbuf, const MPI_Count recvcounts[],
                                      const MPI_Aint rdispls[], MPI_Datatype recvtype,
                                      MPI_Comm comm);
int MPIX_Neighbor_alltoallw_enqueue_c(const void *sendbuf, const MPI_Count sendcounts[],
                                      const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
                                      void *recvbuf, const MPI_Count recvcounts[],
                                      const MPI_Aint rdispls[], const MPI_Datatype recvtypes[],
                                      MPI_Comm comm);
int MPIX_Reduce_enqueue_c(const void *sendbuf, void *recvbuf, MPI_Count count,
                          MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm);
int MPIX_Allreduce_enqueue_c(const void *sendbuf, void *recvbuf, MPI_Count count,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm);
int MPIX_Scan_enqueue_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                        MPI_Op op, MPI_Comm comm);
int MPIX_Exscan_enqueue_c(const void *sendbuf, void *recvbuf, MPI_Count count,
                          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm);
int MPIX_Reduce_scatter_enqueue_c(const void *sendbuf, void *recvbuf, const MPI_Count recvcounts[],
                                  MPI_Datatype datatype, MPI_Op op, MPI_Comm comm);
int MPIX_Reduce_scatter_block_enqueue_c(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm);

/* Pairs each request, from MPI_Send_init() or MPI_Recv_init() on a stream's communicator, with one
 * that its peer passes to these calls, by the usual rules and for good. Waits for those peers. A
 * send that is longer than its receive fails here, on both sides. MPI_Start() still makes an
 * ordinary message of a matched request. */
int MPIX_Match(MPI_Request *request);
int MPIX_Matchall(int count, MPI_Request array_of_requests[]);

/* Starts matched requests, and persistent collectives, on their streams. MPIX_Wait_enqueue() or
 * MPIX_Waitall_enqueue() must follow before the next start. The collectives of one call start in
 * the order in which they were made, and if one fails the earlier ones have been started. */
int MPIX_Start_enqueue(MPI_Request *request);
int MPIX_Startall_enqueue(int count, MPI_Request array_of_requests[]);

#ifdef __cplusplus
}
#endif

#endif
