# AGATE_COMPONENT_ROCM
# Only headers are needed, of any supported release: the runtime is bound at run time. A clang
# with the AMDGPU target adds the kernels.
AC_DEFUN([AGATE_COMPONENT_ROCM],
[AC_ARG_WITH([rocm],
  [AS_HELP_STRING([--with-rocm@<:@=DIR@:>@],
     [build the rocm component, with DIR/include/hip/hip_runtime_api.h @<:@if found@:>@])],
  [], [with_rocm=check])
AC_ARG_VAR([AMDGPU_CLANG], [the clang that compiles rocm's kernels, or "no" to build without them])
AC_ARG_VAR([ROCM_TARGETS], [the GPUs to compile them for, such as "gfx90a gfx942"])

rocm_root=
rocm_reason="the HIP headers of ROCm 5.2 to 7.x were not found \
(use --with-rocm=DIR; Debian and Ubuntu: libamdhip64-dev)"
AS_CASE([$with_rocm],
  [no], [rocm_candidates=; rocm_reason="turned off by --without-rocm"],
  [yes|check], [rocm_candidates="$ROCM_PATH /opt/rocm /usr"],
  [rocm_candidates=$with_rocm])

AC_MSG_CHECKING([for hip/hip_runtime_api.h])
rocm_saved_CPPFLAGS=$CPPFLAGS
for rocm_dir in $rocm_candidates; do
  test -z "$rocm_root" && test -f "$rocm_dir/include/hip/hip_runtime_api.h" || continue
  # Older HSA headers know only the byte order of x86.
  ROCM_CPPFLAGS="-D__HIP_PLATFORM_AMD__ -DLITTLEENDIAN_CPU="
  AS_IF([test "$rocm_dir" != /usr], [ROCM_CPPFLAGS="$ROCM_CPPFLAGS -isystem $rocm_dir/include"])
  CPPFLAGS="$rocm_saved_CPPFLAGS $ROCM_CPPFLAGS"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <hip/hip_runtime_api.h>
#include <hsa/hsa.h>]],
    [[_Static_assert(HIP_VERSION >= 50200000 && HIP_VERSION_MAJOR <= 7, "unsupported");]])],
    [rocm_root=$rocm_dir])
done
CPPFLAGS=$rocm_saved_CPPFLAGS
AC_MSG_RESULT([${rocm_root:-no}])

# Version 4 of the code object is the one that ROCm 5 to 7 all load.
AC_SUBST([AMDGPU_FLAGS], ["-x hip --cuda-device-only -nogpuinc -nogpulib -mcode-object-version=4 \
-O2 -ffp-contract=off -Wno-pass-failed -c"])
rocm_wanted=${ROCM_TARGETS:-gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1102 gfx1150 \
  gfx1151 gfx1200 gfx1201}
rocm_named=$ROCM_TARGETS
ROCM_TARGETS=
AS_IF([test -n "$rocm_root"],
  [AGATE_PATH_COMPILER([AMDGPU_CLANG], [amdclang clang], [$rocm_root/llvm/bin$PATH_SEPARATOR$PATH])
   AS_IF([test "$AMDGPU_CLANG" != no],
     [AC_MSG_CHECKING([which AMD GPUs $AMDGPU_CLANG compiles for])
      echo '__attribute__((global)) void kernel() {}' >conftest.hip
      for rocm_target in `AS_ECHO(["$rocm_wanted"]) | tr ",;" "  "`; do
        AS_IF([$AMDGPU_CLANG $AMDGPU_FLAGS --offload-arch=$rocm_target -o conftest.hipfb conftest.hip >&AS_MESSAGE_LOG_FD 2>&1],
          [ROCM_TARGETS="${ROCM_TARGETS:+$ROCM_TARGETS }$rocm_target"],
          [test -n "$rocm_named"],
          [AC_MSG_ERROR([ROCM_TARGETS has $rocm_target, which $AMDGPU_CLANG cannot build; see config.log])])
      done
      rm -f conftest.hip conftest.hipfb
      AC_MSG_RESULT([${ROCM_TARGETS:-none}])])])
AM_CONDITIONAL([HAVE_ROCM_KERNELS], [test -n "$ROCM_TARGETS"])
AS_IF([test -n "$ROCM_TARGETS"], [rocm_kernels="kernels for $ROCM_TARGETS"],
  [rocm_kernels="without kernels: no working clang, clang-offload-bundler and lld for AMD GPUs (AMDGPU_CLANG=$AMDGPU_CLANG)"])

AS_IF([test -n "$rocm_root"],
  [AGATE_SUMMARY_ADD([component rocm], [yes ($rocm_root), $rocm_kernels; it has not run on AMD hardware])],
  [ROCM_CPPFLAGS=
   AS_CASE([$with_rocm], [no|check], [], [AC_MSG_ERROR([--with-rocm was given, but $rocm_reason])])
   AGATE_SUMMARY_ADD([component rocm], [no: $rocm_reason])])
AC_SUBST([ROCM_CPPFLAGS])
AM_CONDITIONAL([HAVE_ROCM], [test -n "$rocm_root"])])
