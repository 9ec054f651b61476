COMPONENT_LDFLAGS = -module -avoid-version -shared -Wl,-z,now \
	-Wl,--version-script=$(top_srcdir)/components/component.map
EXTRA_DIST += %D%/common.h %D%/common_ops.h %D%/component.map %D%/gpu_files.h \
	%D%/kernels/entries.h %D%/kernels/launch.h

KERNEL_BODIES = \
	%D%/kernels/entries.h \
	opal/include/agate/endpoint.h \
	opal/include/agate/group.h \
	opal/include/agate/kernel_access.h \
	opal/include/agate/kernel_args.h \
	opal/include/agate/kernel_endpoint.h \
	opal/include/agate/kernel_flagged_reduce.h \
	opal/include/agate/kernel_group.h \
	opal/include/agate/kernel_handoff.h \
	opal/include/agate/kernel_launch.h \
	opal/include/agate/kernel_ops.h \
	opal/include/agate/kernel_pack.h \
	opal/include/agate/kernel_sync.h \
	opal/include/agate/kernels.h

include %D%/cuda/Makefile.am
include %D%/null/Makefile.am
include %D%/rocm/Makefile.am
include %D%/sim/Makefile.am
include %D%/ze/Makefile.am

# Puts the components beside the uninstalled library, as they will be beside the installed one.
all-local: $(component_LTLIBRARIES)
	@rm -rf opal/.libs/agate && $(MKDIR_P) opal/.libs/agate
	@for la in $(component_LTLIBRARIES); do \
		$(LN_S) "../../../$$(dirname $$la)/.libs/$$(basename $$la .la).so" opal/.libs/agate; \
	done
