EXTRA_DIST += %D%/check %D%/check-aarch64 %D%/parameter-table %D%/quickstart %D%/setup.sh \
	%D%/test_setup.sh

EXTRA_DIST += %D%/packaging/build-deb %D%/packaging/debian %D%/packaging/build-wheel \
	%D%/packaging/repair-wheel \
	%D%/packaging/spack_repo/agate/repo.yaml %D%/packaging/spack_repo/agate/packages/agate/package.py

include %D%/bench/Makefile.am

# Flags under which any C file of the project can be parsed, for .ci/lint.
.PHONY: lint-flags
lint-flags:
	@echo $(AM_CFLAGS) -D_GNU_SOURCE -I$(abs_top_srcdir) -I$(abs_top_srcdir)/opal \
		-I$(abs_top_srcdir)/opal/include -I$(abs_top_srcdir)/mpi/layer/include \
		-I$(abs_top_srcdir)/mpi/layer -I$(abs_top_builddir) $(HWLOC_CFLAGS) \
		$(CUDA_CPPFLAGS) $(ZE_CPPFLAGS) $(ROCM_CPPFLAGS) $(MPI_MPICH_CPPFLAGS) \
		-DWITH_CUDA -DWITH_ROCM -DWITH_ZE -DTABLE_SLOTS=17 \
		$(foreach name,AGATE_SYSCONFDIR AGATE_COMPONENTDIR TOP_BUILDDIR TWO_SOCKETS_XML \
			AGATE_BINDIR_TO_LIBDIR AGATE_LIBDIR_TO_BINDIR,'-D$(name)="/"')
