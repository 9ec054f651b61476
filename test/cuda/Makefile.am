if HAVE_CHECK
if HAVE_CUDA
check_PROGRAMS += %D%/documented
TESTS += %D%/documented
%C%_documented_CPPFLAGS = $(TESTING_CPPFLAGS) $(CUDA_CPPFLAGS)
%C%_documented_LDADD = $(TESTING_LIBS) opal/libagate.la test/drivers/cuda/libcuda.la

check_PROGRAMS += %D%/crowded
TESTS += %D%/crowded
%C%_crowded_CPPFLAGS = $(%C%_documented_CPPFLAGS)
%C%_crowded_LDADD = $(%C%_documented_LDADD)
endif
endif
