# SPDX-License-Identifier: BSD-3-Clause
# What pkg-config and CMake read. Filled in by make, since only then are the folders known.
cmakedir = $(libdir)/cmake/Agate
cmake_DATA = %D%/AgateConfig.cmake %D%/AgateConfigVersion.cmake
pkgconfig_DATA += %D%/agate.pc
EXTRA_DIST += %D%/AgateConfig.cmake.in %D%/AgateConfigVersion.cmake.in %D%/agate.pc.in \
	%D%/agate-mpi.pc.in %D%/mpi-ext.h.in
CLEANFILES += $(cmake_DATA) $(pkgconfig_DATA) %D%/mpi-ext.h

# In a folder of its own, which only the layer's flags name.
mpiextdir = $(pkgincludedir)/mpi-ext
nodist_mpiext_HEADERS = %D%/mpi-ext.h
is_built = $(if $(filter components/$(1)/%,$(component_LTLIBRARIES)),1,0)

if USE_RPATH
pc_prefix = $${pcfiledir}/$(call relative_path,$(pkgconfigdir),$(prefix))
pc_rpath = -Wl,-rpath,$${libdir}
else
pc_prefix = $(prefix)
endif

fill_in = $(AM_V_GEN)$(MKDIR_P) %D% && sed \
	-e 's|@version[@]|$(VERSION)|' \
	-e 's|@abi[@]|$*|' \
	-e 's|@pc_prefix[@]|$(pc_prefix)|' \
	-e 's| @pc_rpath[@]|$(if $(pc_rpath), $(pc_rpath))|' \
	-e 's|@prefix_to_libdir[@]|$(call relative_path,$(prefix),$(libdir))|' \
	-e 's|@prefix_to_includedir[@]|$(call relative_path,$(prefix),$(includedir))|' \
	-e 's|@libdir_to_includedir[@]|$(call relative_path,$(libdir),$(includedir))|' \
	-e 's|@has_cuda[@]|$(call is_built,cuda)|' \
	-e 's|@has_rocm[@]|$(call is_built,rocm)|' \
	$< >$@

$(cmake_DATA) %D%/agate.pc %D%/mpi-ext.h: %: %.in Makefile
	$(fill_in)

%D%/agate-mpi-%.pc: %D%/agate-mpi.pc.in Makefile
	$(fill_in)
