TESTS += %D%/interface.sh %D%/parameters.sh %D%/plugins.sh %D%/setup.sh
if HAVE_CUDA
TESTS += %D%/selection.sh
endif
EXTRA_DIST += \
	%D%/common.sh \
	%D%/interface.sh \
	%D%/parameters.sh \
	%D%/plugins.sh \
	%D%/selection.sh \
	%D%/setup.sh
