# SPDX-License-Identifier: BSD-3-Clause
check_LTLIBRARIES += %D%/libfaults.la
%C%_libfaults_la_LIBADD = -ldl
%C%_libfaults_la_SOURCES = \
	%D%/faults.h \
	%D%/injector/hooks.c \
	%D%/injector/injector.h \
	%D%/injector/ledger.c \
	%D%/injector/plan.c \
	%D%/injector/redirect.c

if HAVE_CHECK
check_PROGRAMS += %D%/robustness
%C%_robustness_CPPFLAGS = $(TESTING_CPPFLAGS)
%C%_robustness_LDADD = %D%/libfaults.la $(APPLICATION_LIBS)
%C%_robustness_SOURCES = \
	%D%/fork.c \
	%D%/holdings.c \
	%D%/lifetime.c \
	%D%/main.c \
	%D%/scenarios/contexts.c \
	%D%/scenarios/memory.c \
	%D%/scenarios/partner.c \
	%D%/scenarios/polling.c \
	%D%/scenarios/props.c \
	%D%/scenarios/queries.c \
	%D%/scenarios/scenario.h \
	%D%/scenarios/sharing.c \
	%D%/scenarios/work.c \
	%D%/suite.h \
	%D%/sweep.c \
	%D%/threads.c
TESTS += %D%/sweep.sh %D%/threads.sh %D%/lifetime.sh
THREAD_TESTS += %D%/threads.sh
THREAD_TESTS_NEED += %D%/robustness$(EXEEXT)
if HAVE_CUDA
TESTS += %D%/cuda_gpu.sh
THREAD_TESTS_NEED += test/drivers/cuda/libcuda.la
endif
if HAVE_ROCM
THREAD_TESTS_NEED += test/drivers/hip/rocm6/libamdhip64.la
endif
if HAVE_ZE
THREAD_TESTS_NEED += test/drivers/ze/libze_standin.la
endif
endif

EXTRA_DIST += %D%/common.sh %D%/cuda_gpu.sh %D%/lifetime.sh %D%/sweep.sh %D%/threads.sh
