EXTRA_DIST += %D%/peer.sh %D%/run %D%/run-mpi %D%/run-plugin

if HAVE_CUDA
noinst_PROGRAMS += %D%/bench-library
%C%_bench_library_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
%C%_bench_library_LDADD = opal/libagate.la -ldl
%C%_bench_library_LDFLAGS = -no-install
%C%_bench_library_SOURCES = \
	%D%/compare.c \
	%D%/compare.h \
	%D%/cuda_calls.h \
	%D%/library.c \
	%D%/open_mpi.c \
	%D%/open_mpi.h

if HAVE_MPI_OPENMPI
noinst_PROGRAMS += %D%/bench-latency
%C%_bench_latency_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS) $(MPI_OPENMPI_CPPFLAGS)
%C%_bench_latency_LDADD = $(MPI_OPENMPI_LIBS) -ldl
%C%_bench_latency_SOURCES = %D%/compare.c %D%/latency.c

noinst_PROGRAMS += %D%/bench-messages
%C%_bench_messages_CPPFLAGS = $(%C%_bench_latency_CPPFLAGS)
%C%_bench_messages_LDADD = $(%C%_bench_latency_LDADD)
%C%_bench_messages_SOURCES = %D%/compare.c %D%/messages.c
endif
endif
