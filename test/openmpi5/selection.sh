#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# How a real Open MPI 5 finds, selects and configures the plugin.
# shellcheck source=test/openmpi5/common.sh
. "$(dirname "$0")/common.sh"

theirs=$'selected: null\npassed'

exported() {
    nm -D --defined-only "$plugin_folder/mca_accelerator_agate.so" | awk '{print $3}'
}
succeeds "the plugin exports one symbol" mca_accelerator_agate_component exported

export OMPI_MCA_opal_mca_base_component_path=$plugin_folder:SYSTEM_DEFAULT

# A sanitized plugin needs its runtime, which ompi_info lacks.
listed() {
    LD_PRELOAD=$(ldd job | awk '/lib[at]san/ {print $3}') ompi_info --parsable |
        grep '^mca:accelerator:agate:version:.*api'
}
succeeds "ompi_info lists it" 'mca:accelerator:agate:version:"api:1.0.0"' listed

succeeds "it is selected by name, and start-up creates no context" "$served" \
    launch 2 --mca accelerator agate ./job selected no_context
succeeds "it stays out of a job that did not ask" "$theirs" launch 2 ./job selected
succeeds "it stays out of a job that only excludes others" "$theirs" \
    launch 2 --mca accelerator ^cuda ./job selected

bad=(--mca accelerator_agate_accelerator_sim_devices many)
fails "its parameters are Open MPI's, and a bad one stops the job" \
    'accelerator_sim_devices = "many"' launch 2 --mca accelerator agate "${bad[@]}" ./job selected
fails "the cause of a failed copy is shown" "mem_copy failed: copy" \
    launch 2 --mca accelerator agate \
    --mca accelerator_agate_accelerator_sim_fail copy:20 ./job point_to_point

mkdir -p .openmpi/components
ln -s "$plugin_folder/mca_accelerator_agate.so" .openmpi/components
unset OMPI_MCA_opal_mca_base_component_path OMPI_MCA_accelerator_agate_accelerator
echo "accelerator_agate_accelerator = sim" >.openmpi/mca-params.conf
succeeds "a link and a parameter file in the home folder need no variable" "$served" \
    launch 2 --mca accelerator agate ./job selected no_context
