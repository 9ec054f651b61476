# SPDX-License-Identifier: BSD-3-Clause
# pip builds and installs these; see pyproject.toml.
EXTRA_DIST += pyproject.toml \
	%D%/agate_mpi/__init__.py \
	%D%/agate_mpi/_buffers.py \
	%D%/agate_mpi/_collectives.py \
	%D%/agate_mpi/_comm.py \
	%D%/agate_mpi/_datatypes.py \
	%D%/agate_mpi/_dlpack.py \
	%D%/agate_mpi/_holds.py \
	%D%/agate_mpi/_layer.py \
	%D%/agate_mpi/_native.py \
	%D%/agate_mpi/_persistent.py \
	%D%/agate_mpi/_requests.py \
	%D%/agate_mpi/_stream.py \
	%D%/agate_mpi/arrays.py \
	%D%/agate_mpi/py.typed \
	%D%/agate_mpi/statistics.py \
	%D%/agate_mpi/streams.py \
	%D%/wheel_hook.py
