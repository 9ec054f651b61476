if HAVE_CHECK
if HAVE_ROCM
check_PROGRAMS += %D%/quirks
%C%_quirks_CPPFLAGS = $(TESTING_CPPFLAGS) $(ROCM_CPPFLAGS)
%C%_quirks_LDADD = $(TESTING_LIBS) opal/libagate.la -ldl
%C%_quirks_SOURCES = %D%/quirks.c test/support/hip.h
TESTS += %D%/quirks.sh %D%/real_runtime.sh %D%/selection.sh
endif
endif

EXTRA_DIST += %D%/quirks.sh %D%/real_runtime.sh %D%/selection.sh
