# SPDX-License-Identifier: BSD-3-Clause
EXTRA_DIST += \
	%D%/abi.sh \
	%D%/aware.c \
	%D%/aware_flags.sh \
	%D%/aware_variables.sh \
	%D%/bypass.sh \
	%D%/common.sh \
	%D%/detection.sh \
	%D%/exchange.c \
	%D%/handle.py \
	%D%/host.c \
	%D%/library.h \
	%D%/others.sh \
	%D%/spawn.c \
	%D%/spawn.sh \
	%D%/symbols.py \
	%D%/tool.c \
	%D%/visible.c \
	%D%/visible.sh

if HAVE_CHECK
if HAVE_MPI
TESTS += %D%/abi.sh %D%/bypass.sh %D%/detection.sh %D%/spawn.sh
TESTS += %D%/aware_flags.sh %D%/aware_variables.sh %D%/visible.sh
check_SCRIPTS += %D%/settings
if HAVE_MPI_MPICH
if !SANITIZED
TESTS += %D%/others.sh
endif
endif
endif
endif

# How to build the programs of test/mpi, for others.sh.
%D%/settings: Makefile
	$(AM_V_GEN)$(MKDIR_P) %D% && printf "%s='%s'\n" \
		behaviour_sources '$(filter %.c,$(mpi_behaviour_sources))' \
		differential_sources '$(filter %.c,$(mpi_differential_sources))' \
		streams_sources '$(filter %.c,$(mpi_streams_sources))' \
		check_flags '$(CHECK_CFLAGS) $(CHECK_LIBS)' >$@
CLEANFILES += %D%/settings
