# SPDX-License-Identifier: BSD-3-Clause
mpi_differential_sources = \
	%D%/differential/buffers.c \
	%D%/differential/collectives.c \
	%D%/differential/completion.c \
	%D%/differential/differential.h \
	%D%/differential/main.c \
	%D%/differential/messages.c \
	%D%/differential/storage.c \
	%D%/differential/types.c
mpi_behaviour_sources = \
	%D%/behaviour/behaviour.h \
	%D%/behaviour/callbacks.c \
	%D%/behaviour/collectives.c \
	%D%/behaviour/faults.c \
	%D%/behaviour/harness.c \
	%D%/behaviour/interface.c \
	%D%/behaviour/main.c \
	%D%/behaviour/matching.c \
	%D%/behaviour/node.c \
	%D%/behaviour/requests.c \
	%D%/behaviour/routes.c \
	%D%/behaviour/stress.c \
	%D%/behaviour/threads.c \
	%D%/behaviour/trial.c \
	%D%/behaviour/trial.h \
	%D%/behaviour/uncommitted.c
mpi_streams_sources = \
	%D%/behaviour/harness.c \
	%D%/streams/cuda.c \
	%D%/streams/failures.c \
	%D%/streams/main.c \
	%D%/streams/ordering.c \
	%D%/streams/progress.c \
	%D%/streams/semantics.c \
	%D%/streams/streams.h
mpi_test_scripts = \
	%D%/agate_run.sh \
	%D%/behaviour.sh \
	%D%/collectives.sh \
	%D%/coverage.sh \
	%D%/differential.sh \
	%D%/forced.sh \
	%D%/fortran.sh \
	%D%/node.sh \
	%D%/python.sh \
	%D%/routes.sh \
	%D%/streams.sh
EXTRA_DIST += $(mpi_test_scripts) %D%/bindings.F90 %D%/common.sh %D%/cuda.sh %D%/interpreter.py \
	%D%/profiler.c %D%/streams/unmodified.c
mpi_built =
# Linked by its soname alone, so that the environment chooses between it and the real driver.
mpi_any_libcuda = -Ltest/drivers/cuda/.libs -l:libcuda.so.1

if HAVE_CHECK
if HAVE_MPI
TESTS += $(mpi_test_scripts)
check_SCRIPTS = %D%/settings
if HAVE_CUDA
TESTS += %D%/cuda.sh
endif
endif

if HAVE_MPI_OPENMPI
mpi_built += openmpi
check_PROGRAMS += %D%/differential-openmpi %D%/behaviour-openmpi
%C%_differential_openmpi_SOURCES = $(mpi_differential_sources)
%C%_differential_openmpi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_OPENMPI_CPPFLAGS)
%C%_differential_openmpi_LDFLAGS = -no-install
%C%_differential_openmpi_LDADD = opal/libagate.la $(MPI_OPENMPI_LIBS)
%C%_behaviour_openmpi_SOURCES = $(mpi_behaviour_sources)
%C%_behaviour_openmpi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_OPENMPI_CPPFLAGS) $(CHECK_CFLAGS)
%C%_behaviour_openmpi_LDFLAGS = -no-install
%C%_behaviour_openmpi_LDADD = opal/libagate.la $(MPI_OPENMPI_LIBS) $(CHECK_LIBS) -ldl
check_PROGRAMS += %D%/streams-openmpi
%C%_streams_openmpi_SOURCES = $(mpi_streams_sources)
%C%_streams_openmpi_CPPFLAGS = $(%C%_behaviour_openmpi_CPPFLAGS)
%C%_streams_openmpi_LDFLAGS = -no-install
%C%_streams_openmpi_LDADD = mpi/layer/libagate-mpi-openmpi.la $(%C%_behaviour_openmpi_LDADD)
if HAVE_CUDA
check_PROGRAMS += %D%/lifecycle-openmpi
%C%_lifecycle_openmpi_SOURCES = %D%/lifecycle.c
%C%_lifecycle_openmpi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_OPENMPI_CPPFLAGS) $(CUDA_CPPFLAGS) $(CHECK_CFLAGS)
%C%_lifecycle_openmpi_LDFLAGS = -no-install
%C%_lifecycle_openmpi_LDADD = $(mpi_any_libcuda) $(MPI_OPENMPI_LIBS) $(CHECK_LIBS)
EXTRA_%C%_lifecycle_openmpi_DEPENDENCIES = test/drivers/cuda/libcuda.la
endif
endif

if HAVE_MPI_MPICH
mpi_built += mpich
check_PROGRAMS += %D%/differential-mpich %D%/behaviour-mpich
%C%_differential_mpich_SOURCES = $(mpi_differential_sources)
%C%_differential_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_MPICH_CPPFLAGS)
%C%_differential_mpich_LDFLAGS = -no-install
%C%_differential_mpich_LDADD = opal/libagate.la $(MPI_MPICH_LIBS)
%C%_behaviour_mpich_SOURCES = $(mpi_behaviour_sources)
%C%_behaviour_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_MPICH_CPPFLAGS) $(CHECK_CFLAGS)
%C%_behaviour_mpich_LDFLAGS = -no-install
%C%_behaviour_mpich_LDADD = opal/libagate.la $(MPI_MPICH_LIBS) $(CHECK_LIBS) -ldl
check_PROGRAMS += %D%/streams-mpich
%C%_streams_mpich_SOURCES = $(mpi_streams_sources)
%C%_streams_mpich_CPPFLAGS = $(%C%_behaviour_mpich_CPPFLAGS)
%C%_streams_mpich_LDFLAGS = -no-install
%C%_streams_mpich_LDADD = mpi/layer/libagate-mpi-mpich.la $(%C%_behaviour_mpich_LDADD)
if HAVE_CUDA
check_PROGRAMS += %D%/lifecycle-mpich
%C%_lifecycle_mpich_SOURCES = %D%/lifecycle.c
%C%_lifecycle_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_MPICH_CPPFLAGS) $(CUDA_CPPFLAGS) $(CHECK_CFLAGS)
%C%_lifecycle_mpich_LDFLAGS = -no-install
%C%_lifecycle_mpich_LDADD = $(mpi_any_libcuda) $(MPI_MPICH_LIBS) $(CHECK_LIBS)
EXTRA_%C%_lifecycle_mpich_DEPENDENCIES = test/drivers/cuda/libcuda.la
endif
endif

if HAVE_MPI_ABI
mpi_built += abi
check_PROGRAMS += %D%/differential-abi %D%/behaviour-abi
%C%_differential_abi_SOURCES = $(mpi_differential_sources)
%C%_differential_abi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_ABI_CPPFLAGS)
%C%_differential_abi_LDFLAGS = -no-install
%C%_differential_abi_LDADD = opal/libagate.la $(MPI_ABI_LIBS)
%C%_behaviour_abi_SOURCES = $(mpi_behaviour_sources)
%C%_behaviour_abi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_ABI_CPPFLAGS) $(CHECK_CFLAGS)
%C%_behaviour_abi_LDFLAGS = -no-install
%C%_behaviour_abi_LDADD = opal/libagate.la $(MPI_ABI_LIBS) $(CHECK_LIBS) -ldl
check_PROGRAMS += %D%/streams-abi
%C%_streams_abi_SOURCES = $(mpi_streams_sources)
%C%_streams_abi_CPPFLAGS = $(%C%_behaviour_abi_CPPFLAGS)
%C%_streams_abi_LDFLAGS = -no-install
%C%_streams_abi_LDADD = mpi/layer/libagate-mpi-abi.la $(%C%_behaviour_abi_LDADD)
if HAVE_CUDA
check_PROGRAMS += %D%/lifecycle-abi
%C%_lifecycle_abi_SOURCES = %D%/lifecycle.c
%C%_lifecycle_abi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_ABI_CPPFLAGS) $(CUDA_CPPFLAGS) $(CHECK_CFLAGS)
%C%_lifecycle_abi_LDFLAGS = -no-install
%C%_lifecycle_abi_LDADD = $(mpi_any_libcuda) $(MPI_ABI_LIBS) $(CHECK_LIBS)
EXTRA_%C%_lifecycle_abi_DEPENDENCIES = test/drivers/cuda/libcuda.la
endif
endif
endif

# What configure found, for common.sh.
%D%/settings: Makefile
	$(AM_V_GEN)$(MKDIR_P) %D% && printf "%s='%s'\n" built_mpis '$(mpi_built)' \
		openmpi_exec '$(MPI_OPENMPI_EXEC)' openmpi_fc '$(MPI_OPENMPI_FC)' \
		openmpi_cppflags '$(MPI_OPENMPI_CPPFLAGS)' openmpi_libs '$(MPI_OPENMPI_LIBS)' \
		mpich_exec '$(MPI_MPICH_EXEC)' mpich_fc '$(MPI_MPICH_FC)' \
		mpich_cppflags '$(MPI_MPICH_CPPFLAGS)' mpich_libs '$(MPI_MPICH_LIBS)' \
		abi_exec '$(MPI_ABI_EXEC)' abi_fc '$(MPI_ABI_FC)' \
		abi_cppflags '$(MPI_ABI_CPPFLAGS)' abi_libs '$(MPI_ABI_LIBS)' \
		>$@
CLEANFILES += %D%/settings
