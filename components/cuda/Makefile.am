EXTRA_DIST += %D%/kernels.cu

if HAVE_CUDA
component_LTLIBRARIES += %D%/agate_accelerator_cuda.la
%C%_agate_accelerator_cuda_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
%C%_agate_accelerator_cuda_la_LDFLAGS = $(COMPONENT_LDFLAGS)
%C%_agate_accelerator_cuda_la_LIBADD = -ldl
%C%_agate_accelerator_cuda_la_SOURCES = \
	%D%/busy.c \
	%D%/capture.c \
	%D%/capture.h \
	%D%/component.c \
	%D%/context.c \
	%D%/copy.c \
	%D%/driver.c \
	%D%/driver.h \
	%D%/graph.c \
	%D%/green.c \
	%D%/green.h \
	%D%/ipc.c \
	%D%/launch.c \
	%D%/memory.c \
	%D%/ops.h \
	%D%/pointer.c \
	%D%/pool_ipc.c \
	%D%/pool_ipc.h \
	%D%/stream.c \
	%D%/vmm.c \
	%D%/vmm.h \
	%D%/witness.c \
	%D%/witness.h

if HAVE_NVCC
%C%_agate_accelerator_cuda_la_CPPFLAGS += -DKERNEL_IMAGE='"%D%/kernels.fatbin"'
CLEANFILES += %D%/kernels.fatbin

# Through a variable, or Automake would take this for our own rule to compile the object.
cuda_launch_object = %D%/agate_accelerator_cuda_la-launch.lo
$(cuda_launch_object): %D%/kernels.fatbin

%D%/kernels.fatbin: %D%/kernels.cu $(KERNEL_BODIES)
	$(AM_V_GEN)$(MKDIR_P) %D% && $(NVCC) $(NVCCFLAGS) -fmad=false -fatbin \
		-I$(top_srcdir)/opal/include -o $@ $(srcdir)/%D%/kernels.cu
endif
endif
