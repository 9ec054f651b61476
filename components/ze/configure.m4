# SPDX-License-Identifier: BSD-3-Clause
# AGATE_COMPONENT_ZE
# Only the headers are needed: the loader is bound at run time.
AC_DEFUN([AGATE_COMPONENT_ZE],
[AC_ARG_WITH([ze],
  [AS_HELP_STRING([--with-ze@<:@=DIR@:>@],
     [build the ze component, with DIR/include/level_zero/ze_api.h @<:@if found@:>@])],
  [], [with_ze=check])

have_ze=no
ZE_CPPFLAGS=
ze_reason="the headers of Level Zero 1.8 or later were not found (Debian and Ubuntu: libze-dev)"
AS_CASE([$with_ze],
  [no], [ze_reason="turned off by --without-ze"],
  # Naming /usr/include again would break the compiler's own search order.
  [yes|check|/usr|/usr/], [],
  [AS_IF([test -f "$with_ze/include/level_zero/ze_api.h"], [ZE_CPPFLAGS="-isystem $with_ze/include"],
     [AC_MSG_ERROR([--with-ze was given, but there is no $with_ze/include/level_zero/ze_api.h])])])

AS_IF([test "$with_ze" != no],
  [ze_saved_CPPFLAGS=$CPPFLAGS
   CPPFLAGS="$CPPFLAGS $ZE_CPPFLAGS"
   AC_MSG_CHECKING([for level_zero/ze_api.h])
   AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <stddef.h>
                                        #include <level_zero/loader/ze_loader.h>]],
     [[_Static_assert(ZE_API_VERSION_CURRENT >= ZE_MAKE_VERSION(1, 4), "too old");]])],
     [have_ze=yes])
   AC_MSG_RESULT([$have_ze])
   AC_CHECK_DECL([zeCommandListIsImmediate], [ZE_CPPFLAGS="$ZE_CPPFLAGS -DHAVE_ZE_API_1_9"], [],
     [[#include <level_zero/ze_api.h>]])
   CPPFLAGS=$ze_saved_CPPFLAGS])
AS_CASE([$have_ze,$with_ze], [yes,*|no,no|no,check], [],
  [AC_MSG_ERROR([--with-ze was given, but $ze_reason])])
AC_SUBST([ZE_CPPFLAGS])

AM_CONDITIONAL([HAVE_ZE], [test "$have_ze" = yes])
AS_IF([test "$have_ze" = yes],
  [AGATE_SUMMARY_ADD([component ze], [yes (it has not run on Intel hardware)])],
  [AGATE_SUMMARY_ADD([component ze], [no: $ze_reason])])])
