pkginclude_HEADERS = \
	%D%/include/agate/agate.h \
	%D%/include/agate/base.h \
	%D%/include/agate/component.h \
	%D%/include/agate/copy.h \
	%D%/include/agate/device.h \
	%D%/include/agate/kernel_args.h \
	%D%/include/agate/layout.h \
	%D%/include/agate/memory.h \
	%D%/include/agate/reduce.h \
	%D%/include/agate/runtime.h \
	%D%/include/agate/share.h \
	%D%/include/agate/stream.h \
	%D%/include/agate/topology.h
