# SPDX-License-Identifier: BSD-3-Clause
mpi_differential_sources = \
	%D%/differential/buffers.c \
	%D%/differential/collectives.c \
	%D%/differential/completion.c \
	%D%/differential/differential.h \
	%D%/differential/epochs.c \
	%D%/differential/fringe.c \
	%D%/differential/main.c \
	%D%/differential/messages.c \
	%D%/differential/storage.c \
	%D%/differential/stream.c \
	%D%/differential/types.c
mpi_behaviour_sources = \
	%D%/behaviour/across.c \
	%D%/behaviour/windows.c \
	%D%/behaviour/async_collectives.c \
	%D%/behaviour/behaviour.h \
	%D%/behaviour/callbacks.c \
	%D%/behaviour/collectives.c \
	%D%/behaviour/faults.c \
	%D%/behaviour/fork.c \
	%D%/behaviour/groups.c \
	%D%/behaviour/harness.c \
	%D%/behaviour/interface.c \
	%D%/behaviour/main.c \
	%D%/behaviour/matching.c \
	%D%/behaviour/modes.c \
	%D%/behaviour/node.c \
	%D%/behaviour/operators.c \
	%D%/behaviour/ordering.c \
	%D%/behaviour/refusals.c \
	%D%/behaviour/requests.c \
	%D%/behaviour/routes.c \
	%D%/behaviour/spied.c \
	%D%/behaviour/storage.c \
	%D%/behaviour/stress.c \
	%D%/behaviour/threads.c \
	%D%/behaviour/trial.c \
	%D%/behaviour/trial.h \
	%D%/behaviour/uncommitted.c
mpi_soak_sources = \
	%D%/probe.h \
	%D%/soak/buffers.c \
	%D%/soak/gauges.c \
	%D%/soak/main.c \
	%D%/soak/soak.h \
	%D%/soak/traffic.c
mpi_streams_sources = \
	%D%/behaviour/harness.c \
	%D%/behaviour/trial.c \
	%D%/streams/collectives.c \
	%D%/streams/cuda.c \
	%D%/streams/failures.c \
	%D%/streams/graphs.c \
	%D%/streams/main.c \
	%D%/streams/ordering.c \
	%D%/streams/progress.c \
	%D%/streams/routes.c \
	%D%/streams/semantics.c \
	%D%/streams/streams.h \
	%D%/streams/threads.c
mpi_faults_sources = \
	%D%/faults/array.c \
	%D%/faults/collectives.c \
	%D%/faults/fault.c \
	%D%/faults/main.c \
	%D%/faults/messages.c \
	%D%/faults/storage.c \
	%D%/faults/streams.c \
	%D%/faults/sweep.h
mpi_test_scripts = \
	%D%/across.sh \
	%D%/agate_run.sh \
	%D%/behaviour.sh \
	%D%/collectives.sh \
	%D%/differential.sh \
	%D%/ending.sh \
	%D%/faults.sh \
	%D%/node.sh \
	%D%/report.sh \
	%D%/soak.sh \
	%D%/streams.sh \
	%D%/threads.sh \
	%D%/tune.sh
# These take the same code another way, so a build with a sanitizer leaves them out.
mpi_further_scripts = %D%/coverage.sh %D%/forced.sh %D%/fortran.sh %D%/python.sh \
	%D%/discovery.sh %D%/nccl.sh %D%/routes.sh %D%/structure.sh %D%/windows.sh
EXTRA_DIST += $(mpi_further_scripts)
EXTRA_DIST += $(mpi_test_scripts) %D%/bindings.F90 %D%/common.sh %D%/cuda.sh %D%/interpreter.py \
	%D%/faults/one_run.sh %D%/name_service.c %D%/one_case.h %D%/profiler.c %D%/spy.c \
	%D%/graphs.sh %D%/mpix_lookup.h %D%/streams/run.sh %D%/streams/unmodified.c test/capture.h \
	%D%/report/check.py %D%/report/profiler.c test/drivers/nccl/nccl.c
mpi_built =
mpi_settings =
# Linked by its soname alone, so that the environment chooses between it and the real driver.
mpi_any_libcuda = -Ltest/drivers/cuda/.libs -l:libcuda.so.1

if HAVE_CHECK
if HAVE_MPI
TESTS += $(mpi_test_scripts)
if !SANITIZED
TESTS += $(mpi_further_scripts)
endif
check_SCRIPTS = %D%/settings
if HAVE_MPI_OPENMPI
THREAD_TESTS += %D%/threads.sh
THREAD_TESTS_NEED += mpi/layer/libagate-mpi-openmpi.la mpi/run/agate-run$(EXEEXT) \
	%D%/behaviour-openmpi$(EXEEXT) %D%/streams-openmpi$(EXEEXT)
if HAVE_NVCC
THREAD_TESTS += %D%/graphs.sh
endif
endif
if HAVE_CUDA
TESTS += %D%/cuda.sh
endif
if HAVE_NVCC
TESTS += %D%/graphs.sh
endif
endif

include %D%/each_mpi.am
endif
EXTRA_DIST += %D%/each_mpi.am.in

# What configure found, for common.sh.
%D%/settings: Makefile
	$(AM_V_GEN)$(MKDIR_P) %D% && printf "%s='%s'\n" built_mpis '$(mpi_built)' \
		cuda_cppflags '$(CUDA_CPPFLAGS)' $(mpi_settings) >$@
CLEANFILES += %D%/settings
