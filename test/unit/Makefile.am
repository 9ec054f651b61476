if HAVE_CHECK
UNIT_CPPFLAGS = $(TESTING_CPPFLAGS) -I$(top_srcdir)/opal

# These reach what libagate hides, so they link its objects. The rest link the library.
check_PROGRAMS += %D%/channel
TESTS += %D%/channel
%C%_channel_CPPFLAGS = $(UNIT_CPPFLAGS)
%C%_channel_LDADD = $(TESTING_LIBS) opal/libopal.la

check_PROGRAMS += %D%/containers
TESTS += %D%/containers
%C%_containers_CPPFLAGS = $(UNIT_CPPFLAGS)
%C%_containers_LDADD = $(TESTING_LIBS) opal/libopal.la

check_PROGRAMS += %D%/grammar
TESTS += %D%/grammar
%C%_grammar_CPPFLAGS = $(UNIT_CPPFLAGS)
%C%_grammar_LDADD = $(TESTING_LIBS) opal/libopal.la

check_PROGRAMS += %D%/ticker
TESTS += %D%/ticker
%C%_ticker_CPPFLAGS = $(UNIT_CPPFLAGS)
%C%_ticker_LDADD = $(TESTING_LIBS) opal/libopal.la

check_PROGRAMS += %D%/descriptors
TESTS += %D%/descriptors
%C%_descriptors_CPPFLAGS = $(UNIT_CPPFLAGS)
%C%_descriptors_LDADD = $(TESTING_LIBS) opal/libagate.la

check_PROGRAMS += %D%/layouts
TESTS += %D%/layouts
%C%_layouts_CPPFLAGS = $(UNIT_CPPFLAGS)
%C%_layouts_LDADD = $(TESTING_LIBS) opal/libagate.la

check_PROGRAMS += %D%/lifetime
TESTS += %D%/lifetime
%C%_lifetime_CPPFLAGS = $(UNIT_CPPFLAGS)
%C%_lifetime_LDADD = $(TESTING_LIBS) opal/libagate.la

check_PROGRAMS += %D%/topology
TESTS += %D%/topology
%C%_topology_CPPFLAGS = $(UNIT_CPPFLAGS) -DTWO_SOCKETS_XML='"$(abs_srcdir)/%D%/two_sockets.xml"'
%C%_topology_LDADD = $(TESTING_LIBS) opal/libagate.la

if HAVE_CUDA
check_PROGRAMS += %D%/cuda_driver
TESTS += %D%/cuda_driver
%C%_cuda_driver_CPPFLAGS = $(UNIT_CPPFLAGS) $(CUDA_CPPFLAGS)
%C%_cuda_driver_LDADD = $(TESTING_LIBS) opal/libagate.la test/drivers/cuda/libcuda.la
endif
endif

EXTRA_DIST += %D%/two_sockets.xml
