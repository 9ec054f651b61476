pkginclude_HEADERS = \
	%D%/include/agate/agate.h \
	%D%/include/agate/base.h \
	%D%/include/agate/component.h \
	%D%/include/agate/copy.h \
	%D%/include/agate/device.h \
	%D%/include/agate/endpoint.h \
	%D%/include/agate/flagged_copy.h \
	%D%/include/agate/flagged_reduce.h \
	%D%/include/agate/graph.h \
	%D%/include/agate/group.h \
	%D%/include/agate/handoff.h \
	%D%/include/agate/kernel_access.h \
	%D%/include/agate/kernel_args.h \
	%D%/include/agate/kernel_endpoint.h \
	%D%/include/agate/kernel_flagged_reduce.h \
	%D%/include/agate/kernel_group.h \
	%D%/include/agate/kernel_handoff.h \
	%D%/include/agate/kernel_launch.h \
	%D%/include/agate/kernel_ops.h \
	%D%/include/agate/kernel_pack.h \
	%D%/include/agate/kernel_sync.h \
	%D%/include/agate/kernels.h \
	%D%/include/agate/layout.h \
	%D%/include/agate/memory.h \
	%D%/include/agate/reduce.h \
	%D%/include/agate/runtime.h \
	%D%/include/agate/share.h \
	%D%/include/agate/stream.h \
	%D%/include/agate/topology.h

OPAL_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/opal $(HWLOC_CFLAGS) \
	-DAGATE_SYSCONFDIR='"$(sysconfdir)"' -DAGATE_COMPONENTDIR='"$(componentdir)"'

# The unit tests link this, to reach what the shared library hides.
noinst_LTLIBRARIES += %D%/libopal.la
%C%_libopal_la_CPPFLAGS = $(OPAL_CPPFLAGS)
%C%_libopal_la_LIBADD = $(LTDL_LIBS) $(HWLOC_LIBS) -ldl
%C%_libopal_la_SOURCES = \
	%D%/accelerator/alloc_request.c \
	%D%/accelerator/alloc_request.h \
	%D%/accelerator/block.c \
	%D%/accelerator/block.h \
	%D%/accelerator/blocking.c \
	%D%/accelerator/blocking.h \
	%D%/accelerator/component.c \
	%D%/accelerator/component.h \
	%D%/accelerator/context.c \
	%D%/accelerator/context.h \
	%D%/accelerator/copy.c \
	%D%/accelerator/copy.h \
	%D%/accelerator/deferred_free.c \
	%D%/accelerator/deferred_free.h \
	%D%/accelerator/device.c \
	%D%/accelerator/device.h \
	%D%/accelerator/event.c \
	%D%/accelerator/event.h \
	%D%/accelerator/framework.c \
	%D%/accelerator/framework.h \
	%D%/accelerator/graph.c \
	%D%/accelerator/graph.h \
	%D%/accelerator/import.c \
	%D%/accelerator/import.h \
	%D%/accelerator/in_place.c \
	%D%/accelerator/kernel_check.c \
	%D%/accelerator/kernel_check.h \
	%D%/accelerator/marker.c \
	%D%/accelerator/marker.h \
	%D%/accelerator/memory.c \
	%D%/accelerator/memory.h \
	%D%/accelerator/params_accelerator.c \
	%D%/accelerator/params_accelerator.h \
	%D%/accelerator/outcomes.c \
	%D%/accelerator/outcomes.h \
	%D%/accelerator/parking.c \
	%D%/accelerator/parking.h \
	%D%/accelerator/pin_lock.c \
	%D%/accelerator/pin_lock.h \
	%D%/accelerator/pinned.c \
	%D%/accelerator/pinned.h \
	%D%/accelerator/pointer.c \
	%D%/accelerator/pointer.h \
	%D%/accelerator/policy.c \
	%D%/accelerator/policy.h \
	%D%/accelerator/presence.c \
	%D%/accelerator/presence.h \
	%D%/accelerator/route.c \
	%D%/accelerator/route.h \
	%D%/accelerator/scratch.c \
	%D%/accelerator/scratch.h \
	%D%/accelerator/staging.c \
	%D%/accelerator/staging.h \
	%D%/accelerator/stream.c \
	%D%/accelerator/stream.h \
	%D%/accelerator/stream_handle.c \
	%D%/accelerator/stream_handle.h \
	%D%/accelerator/stream_value.c \
	%D%/comm/endpoint.c \
	%D%/comm/group.c \
	%D%/comm/polling.c \
	%D%/comm/polling.h \
	%D%/datatype/batch.c \
	%D%/datatype/batch.h \
	%D%/datatype/block_list.c \
	%D%/datatype/block_list.h \
	%D%/datatype/flagged_copy.c \
	%D%/datatype/flagged_reduce.c \
	%D%/datatype/handoff.c \
	%D%/datatype/handoff.h \
	%D%/datatype/layout.c \
	%D%/datatype/layout.h \
	%D%/datatype/pack.c \
	%D%/datatype/reduce.c \
	%D%/datatype/reduce.h \
	%D%/datatype/reduce_host.c \
	%D%/datatype/reduce_host.h \
	%D%/datatype/side.c \
	%D%/datatype/side.h \
	%D%/datatype/table_cache.c \
	%D%/datatype/table_cache.h \
	%D%/datatype/transfer.c \
	%D%/datatype/transfer.h \
	%D%/datatype/walk.c \
	%D%/datatype/walk.h \
	%D%/mca/elf_check.c \
	%D%/mca/elf_check.h \
	%D%/mca/param.c \
	%D%/mca/param.h \
	%D%/mca/param_file.c \
	%D%/mca/param_file.h \
	%D%/mca/plugin.c \
	%D%/mca/plugin.h \
	%D%/mca/selection.c \
	%D%/mca/selection.h \
	%D%/mca/setting.c \
	%D%/mca/setting.h \
	%D%/mca/value.c \
	%D%/mca/value.h \
	%D%/rcache/channel.c \
	%D%/rcache/channel.h \
	%D%/rcache/descriptor.c \
	%D%/rcache/descriptor.h \
	%D%/rcache/device_cache.c \
	%D%/rcache/device_cache.h \
	%D%/rcache/export.c \
	%D%/rcache/host_cache.c \
	%D%/rcache/host_cache.h \
	%D%/rcache/mapping.c \
	%D%/rcache/mapping.h \
	%D%/rcache/mapping_cache.c \
	%D%/rcache/mapping_cache.h \
	%D%/rcache/owner.c \
	%D%/rcache/owner.h \
	%D%/rcache/params_rcache.c \
	%D%/rcache/params_rcache.h \
	%D%/rcache/peer.c \
	%D%/rcache/peer.h \
	%D%/rcache/registration.c \
	%D%/rcache/registration.h \
	%D%/rcache/shared_event.c \
	%D%/rcache/span.c \
	%D%/rcache/span.h \
	%D%/runtime/init.c \
	%D%/topo/local_rank.c \
	%D%/topo/topology.c \
	%D%/topo/topology.h \
	%D%/util/base.h \
	%D%/util/clock.h \
	%D%/util/error.c \
	%D%/util/error.h \
	%D%/util/file.c \
	%D%/util/file.h \
	%D%/util/handle.c \
	%D%/util/handle.h \
	%D%/util/hash.c \
	%D%/util/hash.h \
	%D%/util/interval.c \
	%D%/util/interval.h \
	%D%/util/log.c \
	%D%/util/log.h \
	%D%/util/per_thread.c \
	%D%/util/per_thread.h \
	%D%/util/quiet_thread.h \
	%D%/util/state.c \
	%D%/util/state.h \
	%D%/util/streaming_copy.c \
	%D%/util/streaming_copy.h \
	%D%/util/text.c \
	%D%/util/text.h \
	%D%/util/thread.c \
	%D%/util/thread.h \
	%D%/util/ticker.c \
	%D%/util/ticker.h \
	%D%/util/try.h

# nodelete: a fork handler and the components, which are never unloaded, point into it.
lib_LTLIBRARIES += %D%/libagate.la
%C%_libagate_la_SOURCES =
%C%_libagate_la_LIBADD = %D%/libopal.la
%C%_libagate_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(srcdir)/%D%/libagate.map
EXTRA_%C%_libagate_la_DEPENDENCIES = %D%/libagate.map
EXTRA_DIST += %D%/libagate.map

bin_PROGRAMS += %D%/tools/agate-info
%C%_tools_agate_info_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/mpi/layer
%C%_tools_agate_info_LDFLAGS = $(call rpath_from,$(bindir))
%C%_tools_agate_info_LDADD = %D%/libagate.la
%C%_tools_agate_info_SOURCES = \
	mpi/layer/base/params.c \
	mpi/layer/base/params.h \
	%D%/tools/agate_info.c \
	%D%/tools/check/advice.c \
	%D%/tools/check/bandwidth.c \
	%D%/tools/check/check.c \
	%D%/tools/check/check.h \
	%D%/tools/check/child.c \
	%D%/tools/check/child.h \
	%D%/tools/check/data.c \
	%D%/tools/check/finding.c \
	%D%/tools/check/finding.h \
	%D%/tools/check/ordering.c \
	%D%/tools/check/pattern.c \
	%D%/tools/check/print.h \
	%D%/tools/check/print_json.c \
	%D%/tools/check/print_text.c \
	%D%/tools/check/sharing.c \
	%D%/tools/check/trial.c \
	%D%/tools/check/trial.h \
	%D%/tools/json.c \
	%D%/tools/json.h \
	%D%/util/json.c \
	%D%/util/json.h \
	%D%/tools/report.c \
	%D%/tools/report.h \
	%D%/tools/report_json.c \
	%D%/tools/report_text.c \
	%D%/tools/wrap.c \
	%D%/tools/wrap.h
