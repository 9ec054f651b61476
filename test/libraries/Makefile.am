# SPDX-License-Identifier: BSD-3-Clause
EXTRA_DIST += \
	%D%/abi.sh \
	%D%/bypass.sh \
	%D%/common.sh \
	%D%/detection.sh \
	%D%/exchange.c \
	%D%/handle.py \
	%D%/host.c \
	%D%/spawn.c \
	%D%/spawn.sh \
	%D%/tool.c

if HAVE_CHECK
if HAVE_MPI
TESTS += %D%/abi.sh %D%/bypass.sh %D%/detection.sh %D%/spawn.sh
endif
endif
