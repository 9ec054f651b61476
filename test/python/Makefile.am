# SPDX-License-Identifier: BSD-3-Clause
EXTRA_DIST += %D%/common.sh %D%/interface.sh %D%/wheel.sh %D%/jobs.py %D%/test_gpu.py \
	%D%/test_import.py %D%/test_interface.py %D%/ranks/arrays.py %D%/ranks/collectives.py \
	%D%/ranks/conftest.py %D%/ranks/device.py %D%/ranks/graphs.py %D%/ranks/messages.py \
	%D%/ranks/with_cupy.py %D%/ranks/with_torch.py

# An interpreter cannot load a sanitizer's runtime once it has started.
if HAVE_CHECK
if HAVE_MPI
if !SANITIZED
if INSTALL_TESTS
TESTS += %D%/wheel.sh
endif
TESTS += %D%/interface.sh
endif
endif
endif
