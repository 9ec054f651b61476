# SPDX-License-Identifier: BSD-3-Clause
# A command's page is its --help, and the sections in NAME.h2m.
command_pages = %D%/agate-conformance.1 %D%/agate-info.1 %D%/agate-run.1 %D%/agate-tune.1
dist_man_MANS = %D%/agate.7
EXTRA_DIST += $(command_pages) $(command_pages:.1=.h2m)

if HAVE_MAN_PAGES
man_MANS = %D%/agate-info.1 %D%/agate-run.1
if HAVE_CHECK
man_MANS += %D%/agate-conformance.1
endif
if HAVE_MPI
man_MANS += %D%/agate-tune.1
endif
endif

if MAKE_MAN_PAGES
CLEANFILES += $(command_pages)
make_page = $(AM_V_GEN)$(MKDIR_P) %D% && $(HELP2MAN) --no-info --source='$(PACKAGE_STRING)' \
	--include=$(srcdir)/$(@:.1=.h2m) --output=$@ $<

%D%/agate-info.1: opal/tools/agate-info$(EXEEXT) %D%/agate-info.h2m
	$(make_page)
%D%/agate-run.1: mpi/run/agate-run$(EXEEXT) %D%/agate-run.h2m
	$(make_page)
if HAVE_CHECK
%D%/agate-conformance.1: test/conformance/agate-conformance$(EXEEXT) %D%/agate-conformance.h2m
	$(make_page)
endif
if HAVE_MPI
%D%/agate-tune.1: mpi/tune/agate-tune$(EXEEXT) %D%/agate-tune.h2m
	$(make_page)
endif
endif

%D%/agate-%.1:
	@echo 'A tarball must have $@: install help2man, Check and an MPI, and configure again' >&2; exit 1
