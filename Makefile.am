# SPDX-License-Identifier: BSD-3-Clause
# One non-recursive build: each folder's Makefile.am is included here and adds to these lists.
ACLOCAL_AMFLAGS = -I config

# libagate looks for components in the folder `agate` beside itself.
componentdir = $(libdir)/agate

bin_PROGRAMS =
bin_SCRIPTS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
noinst_PROGRAMS =
component_LTLIBRARIES =
pkgconfig_DATA =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh docs

# Everything sees the public headers. Only libagate's own sources see its internal ones.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/opal/include -I$(top_srcdir)/mpi/layer/include
AM_CFLAGS = $(AGATE_CFLAGS)

include config/install.am
include opal/Makefile.am
include components/Makefile.am
include mpi/layer/Makefile.am
include mpi/openmpi5/Makefile.am
include mpi/run/Makefile.am
include mpi/tune/Makefile.am
include config/package/Makefile.am
include python/Makefile.am
include man/Makefile.am
include test/Makefile.am
include contrib/Makefile.am

EXTRA_DIST += config/each_mpi
$(srcdir)/%/each_mpi.am: $(srcdir)/%/each_mpi.am.in
	$(AM_V_GEN)$(srcdir)/config/each_mpi $<
