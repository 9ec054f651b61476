# AGATE_COMPONENT_SIM
AC_DEFUN([AGATE_COMPONENT_SIM],
[AGATE_SUMMARY_ADD([component sim], [yes (a simulator, used only when named)])])
