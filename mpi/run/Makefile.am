# SPDX-License-Identifier: BSD-3-Clause
# Built without any MPI too, for --openmpi-plugin.
bin_PROGRAMS += %D%/agate-run
%C%_agate_run_SOURCES = \
	%D%/announce.c \
	%D%/announce.h \
	%D%/dependencies.c \
	%D%/dependencies.h \
	%D%/detect.c \
	%D%/detect.h \
	%D%/loader_cache.c \
	%D%/loader_cache.h \
	%D%/main.c \
	%D%/python.c \
	%D%/python.h \
	%D%/symbols.c \
	%D%/symbols.h \
	mpi/layer/pmpi/abi.c \
	mpi/layer/pmpi/abi.h \
	mpi/layer/pmpi/image.c \
	mpi/layer/pmpi/image.h \
	mpi/openmpi5/launch.c \
	mpi/openmpi5/launch.h \
	opal/mca/param_file.c \
	opal/mca/selection.c \
	opal/mca/setting.c \
	opal/mca/value.c \
	opal/util/error.c \
	opal/util/file.c \
	opal/util/log.c \
	opal/util/text.c
%C%_agate_run_CPPFLAGS = $(OPAL_CPPFLAGS) \
	-DAGATE_BINDIR_TO_LIBDIR='"$(call relative_path,$(bindir),$(libdir))"'
%C%_agate_run_LDADD = -ldl
