# Tests must not see the parameters of whoever runs them.
AM_TESTS_ENVIRONMENT = . $(top_srcdir)/test/support/environment.sh; \
	export top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)' \
		AGATE_SANITIZERS='$(AGATE_SANITIZERS)' CC='$(CC)';
TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
EXTRA_DIST += %D%/support/environment.sh
EXTRA_DIST += %D%/support/info.sh

if HAVE_CHECK
TESTING_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir) $(CHECK_CFLAGS)
TESTING_LIBS = %D%/support/libtesting.la
noinst_LTLIBRARIES += %D%/support/libtesting.la
%C%_support_libtesting_la_CPPFLAGS = $(TESTING_CPPFLAGS)
%C%_support_libtesting_la_LIBADD = $(CHECK_LIBS)
%C%_support_libtesting_la_SOURCES = %D%/support/testing.c %D%/support/testing.h
endif

# For a build with --enable-sanitizers=thread: runs only THREAD_TESTS, and builds only the library,
# its components and THREAD_TESTS_NEED.
THREAD_TESTS =
THREAD_TESTS_NEED =
.PHONY: check-threads
check-threads: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) opal/libagate.la all-local $(THREAD_TESTS_NEED)
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS='$(THREAD_TESTS)' check_PROGRAMS= check_LTLIBRARIES=

# INSTALLED_TESTS find an installation in test/stage. It is made before any test starts, since
# `make install` briefly takes libraries away to relink them.
INSTALLED_TESTS =
.PHONY: stage-for-tests
stage-for-tests:
	$(AM_V_GEN)rm -rf %D%/stage && \
		$(MAKE) $(AM_MAKEFLAGS) -s install DESTDIR='$(abs_builddir)/%D%/stage' LIBTOOLFLAGS=--no-warnings >/dev/null
test_logs = $(TEST_LOGS)
$(test_logs): | $(if $(filter $(INSTALLED_TESTS),$(TESTS)),stage-for-tests)
clean-local:
	rm -rf %D%/stage

# The slowest tests start first, so that no core idles at the end.
include %D%/install/Makefile.am
include %D%/python/Makefile.am
include %D%/mpi/Makefile.am
include %D%/cluster/Makefile.am
include %D%/gpus/Makefile.am
include %D%/libraries/Makefile.am
include %D%/abi/Makefile.am
include %D%/bench/Makefile.am
include %D%/commands/Makefile.am
include %D%/conformance/Makefile.am
include %D%/cuda/Makefile.am
include %D%/docs/Makefile.am
include %D%/drivers/common/Makefile.am
include %D%/drivers/cuda/Makefile.am
include %D%/drivers/hip/Makefile.am
include %D%/example/Makefile.am
include %D%/faults/Makefile.am
include %D%/models/Makefile.am
include %D%/openmpi5/Makefile.am
include %D%/drivers/ze/Makefile.am
include %D%/ze/Makefile.am
include %D%/rocm/Makefile.am
include %D%/unit/Makefile.am
include %D%/vendors/Makefile.am
