# SPDX-License-Identifier: BSD-3-Clause
# For the first MPI alone: the thresholds that it finds hold for all.
if HAVE_MPI
bin_PROGRAMS += %D%/agate-tune
%C%_agate_tune_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_DEFAULT_CPPFLAGS)
%C%_agate_tune_LDFLAGS = $(call rpath_from,$(bindir))
%C%_agate_tune_LDADD = opal/libagate.la $(MPI_DEFAULT_LIBS)
%C%_agate_tune_SOURCES = \
	%D%/cell.c \
	%D%/cell.h \
	%D%/job.c \
	%D%/job.h \
	%D%/main.c \
	%D%/thresholds.c \
	%D%/thresholds.h
endif
