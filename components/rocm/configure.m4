# AGATE_COMPONENT_ROCM
# Only headers are needed, of any supported release: the runtime is bound at run time.
AC_DEFUN([AGATE_COMPONENT_ROCM],
[AC_ARG_WITH([rocm],
  [AS_HELP_STRING([--with-rocm@<:@=DIR@:>@],
     [build the rocm component, with DIR/include/hip/hip_runtime_api.h @<:@if found@:>@])],
  [], [with_rocm=check])

rocm_root=
rocm_reason="the HIP headers of ROCm 5.2 to 6.x were not found \
(use --with-rocm=DIR; Debian and Ubuntu: libamdhip64-dev)"
AS_CASE([$with_rocm],
  [no], [rocm_candidates=; rocm_reason="turned off by --without-rocm"],
  [yes|check], [rocm_candidates="$ROCM_PATH /opt/rocm /usr"],
  [rocm_candidates=$with_rocm])

AC_MSG_CHECKING([for hip/hip_runtime_api.h])
rocm_saved_CPPFLAGS=$CPPFLAGS
for rocm_dir in $rocm_candidates; do
  test -z "$rocm_root" && test -f "$rocm_dir/include/hip/hip_runtime_api.h" || continue
  ROCM_CPPFLAGS=-D__HIP_PLATFORM_AMD__
  AS_IF([test "$rocm_dir" != /usr], [ROCM_CPPFLAGS="$ROCM_CPPFLAGS -isystem $rocm_dir/include"])
  CPPFLAGS="$rocm_saved_CPPFLAGS $ROCM_CPPFLAGS"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <hip/hip_runtime_api.h>
#include <hsa/hsa.h>]],
    [[_Static_assert(HIP_VERSION >= 50200000 && HIP_VERSION_MAJOR <= 6, "unsupported");]])],
    [rocm_root=$rocm_dir])
done
CPPFLAGS=$rocm_saved_CPPFLAGS
AC_MSG_RESULT([${rocm_root:-no}])

AS_IF([test -n "$rocm_root"],
  [AGATE_SUMMARY_ADD([component rocm], [yes ($rocm_root); it has not run on AMD hardware])],
  [ROCM_CPPFLAGS=
   AS_CASE([$with_rocm], [no|check], [], [AC_MSG_ERROR([--with-rocm was given, but $rocm_reason])])
   AGATE_SUMMARY_ADD([component rocm], [no: $rocm_reason])])
AC_SUBST([ROCM_CPPFLAGS])
AM_CONDITIONAL([HAVE_ROCM], [test -n "$rocm_root"])])
