# shellcheck shell=sh
# Sourced before each test: clears the caller's own parameters.
for variable in $(env | sed -n 's/^\(AGATE_MCA_[A-Za-z0-9_]*\|OMPI_MCA_accelerator[A-Za-z0-9_]*\)=.*/\1/p'); do
    unset "$variable"
done
export AGATE_MCA_mca_base_param_files=none
# Older ASan runtimes misjudge a plugin's thread-local storage, and the leak check then crashes.
export ASAN_OPTIONS="${ASAN_OPTIONS:+$ASAN_OPTIONS:}intercept_tls_get_addr=0"
# Intel's Level Zero driver cannot start under ASan as it is, so only tests that ask get a driver.
export ZE_ENABLE_ALT_DRIVERS=/nonexistent
# hwloc's plugins leak, and are unloaded before the leak check could name them.
export HWLOC_PLUGINS_PATH=/nonexistent
