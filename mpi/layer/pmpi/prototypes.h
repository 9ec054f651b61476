/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's functions of MPI 4 and later that the layer calls. The header that it is built with
 * may lack them, although the library at run time has them. library.h includes this. */
#ifndef AGATE_MPI_PMPI_PROTOTYPES_H
#define AGATE_MPI_PMPI_PROTOTYPES_H

/* NOLINTBEGIN(readability-redundant-declaration) */
typedef int large_send_t(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
typedef int large_recv_t(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
large_send_t PMPI_Isend_c, PMPI_Ibsend_c, PMPI_Issend_c, PMPI_Irsend_c, PMPI_Send_init_c;
large_recv_t PMPI_Irecv_c, PMPI_Recv_init_c;
int PMPI_Recv_c(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Status *);
int PMPI_Imrecv_c(void *, MPI_Count, MPI_Datatype, MPI_Message *, MPI_Request *);
int PMPI_Iallreduce_c(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm,
                      MPI_Request *);
int PMPI_Type_get_envelope_c(MPI_Datatype, MPI_Count *, MPI_Count *, MPI_Count *, MPI_Count *,
                             int *);
int PMPI_Type_get_contents_c(MPI_Datatype, MPI_Count, MPI_Count, MPI_Count, MPI_Count, int[],
                             MPI_Aint[], MPI_Count[], MPI_Datatype[]);
int PMPI_Pready_range(int, int, MPI_Request);
int PMPI_Parrived(MPI_Request, int, int *);
int PMPI_Request_get_status_any(int, const MPI_Request[], int *, int *, MPI_Status *);
int PMPI_Request_get_status_all(int, const MPI_Request[], int *, MPI_Status *);
int PMPI_Request_get_status_some(int, const MPI_Request[], int *, int[], MPI_Status *);
int PMPI_Session_init(MPI_Info, MPI_Errhandler, MPI_Session *);
int PMPI_Session_finalize(MPI_Session *);
int PMPI_Session_get_info(MPI_Session, MPI_Info *);
int PMPI_Group_from_session_pset(MPI_Session, const char *, MPI_Group *);
int PMPI_Comm_create_from_group(MPI_Group, const char *, MPI_Info, MPI_Errhandler, MPI_Comm *);
/* NOLINTEND(readability-redundant-declaration) */

#endif
