if HAVE_CUDA
# -rpath makes libtool build a shared library, though it is never installed.
check_LTLIBRARIES += %D%/libcuda.la
%C%_libcuda_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir) $(CUDA_CPPFLAGS)
%C%_libcuda_la_LDFLAGS = -rpath /nowhere -version-info 1:0:0 -Wl,-z,nodelete -Wl,-Bsymbolic
%C%_libcuda_la_LIBADD = test/drivers/common/libstandin.la
%C%_libcuda_la_SOURCES = \
	%D%/capture.c \
	%D%/context.c \
	%D%/device.c \
	%D%/graph.c \
	%D%/green.c \
	%D%/handle.c \
	%D%/handle.h \
	%D%/limits.c \
	%D%/memory.c \
	%D%/pool.c \
	%D%/pool.h \
	%D%/standin.h \
	%D%/stream.c \
	%D%/vmm.c \
	%D%/work.c
endif
