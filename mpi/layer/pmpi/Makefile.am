# SPDX-License-Identifier: BSD-3-Clause
# How the layer gets between the program and the library, and makes up for what a library lacks.
mpi_layer_sources += \
	%D%/entry.c \
	%D%/entry.h \
	%D%/image.c \
	%D%/image.h \
	%D%/large_count.c \
	%D%/large_count.h \
	%D%/loaded.c \
	%D%/loaded.h \
	%D%/lookup.c \
	%D%/lookup.h \
	%D%/rebind.c \
	%D%/rebind.h \
	%D%/spawn.c \
	%D%/workarounds.c \
	%D%/workarounds.h
pmpi_cppflags = -DAGATE_LIBDIR_TO_BINDIR='"$(call relative_path,$(libdir),$(bindir))"'
# Once other objects have been pointed at the layer, it must not be unloaded.
pmpi_ldflags = -Wl,-z,nodelete
