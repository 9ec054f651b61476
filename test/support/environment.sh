# shellcheck shell=sh
# Sourced before each test: clears the caller's own parameters.
for variable in $(env | sed -n 's/^\(AGATE_MCA_[A-Za-z0-9_]*\|OMPI_MCA_accelerator[A-Za-z0-9_]*\)=.*/\1/p'); do
    unset "$variable"
done
export AGATE_MCA_mca_base_param_files=none
