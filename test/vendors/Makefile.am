if HAVE_CHECK
check_PROGRAMS += %D%/together
%C%_together_CPPFLAGS = $(TESTING_CPPFLAGS)
%C%_together_LDADD = $(TESTING_LIBS) opal/libagate.la -ldl
%C%_together_SOURCES = \
	%D%/fixture.c \
	%D%/fixture.h \
	%D%/together.c \
	test/conformance/data.c
TESTS += %D%/together.sh
endif

EXTRA_DIST += %D%/together.sh
