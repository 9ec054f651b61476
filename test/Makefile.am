# Tests must not see the parameters of whoever runs them.
AM_TESTS_ENVIRONMENT = . $(top_srcdir)/test/support/environment.sh; \
	export top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)' \
		AGATE_SANITIZERS='$(AGATE_SANITIZERS)' CC='$(CC)';
TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
EXTRA_DIST += %D%/support/environment.sh

include %D%/drivers/cuda/Makefile.am
