# SPDX-License-Identifier: BSD-3-Clause
# How the layer gets between the program and the library, and makes up for what a library lacks.
mpi_layer_sources += \
	%D%/abi.c \
	%D%/abi.h \
	%D%/entry.c \
	%D%/entry.h \
	%D%/image.c \
	%D%/image.h \
	%D%/library.c \
	%D%/library.h \
	%D%/loaded.c \
	%D%/loaded.h \
	%D%/lookup.c \
	%D%/lookup.h \
	%D%/prototypes.h \
	%D%/quirks.c \
	%D%/quirks.h \
	%D%/rebind.c \
	%D%/rebind.h
pmpi_cppflags = -DAGATE_LIBDIR_TO_BINDIR='"$(call relative_path,$(libdir),$(bindir))"'
# Once other objects have been pointed at the layer, it must not be unloaded.
pmpi_ldflags = -Wl,-z,nodelete
