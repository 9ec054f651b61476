# AGATE_SUMMARY_ADD(LABEL, TEXT)
# Adds a line to the summary that ends configure. TEXT is expanded by the shell.
AC_DEFUN([AGATE_SUMMARY_ADD],
[agate_summary="$agate_summary
$(printf '  %-28s %s' "$1" "$2")"])

# AGATE_SUMMARY_PRINT
AC_DEFUN([AGATE_SUMMARY_PRINT],
[AS_ECHO(["
$PACKAGE_NAME $PACKAGE_VERSION will be installed in $prefix, with:
$agate_summary
"])])
