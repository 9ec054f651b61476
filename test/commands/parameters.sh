#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Where parameters come from, and what bad ones are answered with.
# shellcheck source=test/commands/common.sh
. "${top_srcdir:?}/test/commands/common.sh"

export AGATE_MCA_accelerator=sim HOME=$scratch
devices=accelerator_sim_devices
user_file=$scratch/.agate/mca-params.conf

# has NAME VALUE SOURCE
has() {
    shows ".parameters[] | select(.name == \"$1\") | \"\(.value) from \(.source)\"" "$2 from $3"
}

mkdir "$scratch/.agate"
printf '\xef\xbb\xbf%s = 9\r\n%s = "3" # three\r\ntopo_bind_pinned = OFF\r\n' $devices $devices \
    >"$user_file"
printf '%s = 4\naccelerator_sim_memory = 2g\n' $devices >"$scratch/site"

info 0 && has $devices 2 default
unset AGATE_MCA_mca_base_param_files
info 0 && silent && has $devices 3 "file ($user_file:2)"
has topo_bind_pinned false "file ($user_file:3)"
shows '.devices | length' 3
info 0 AGATE_MCA_$devices=1 && has $devices 1 "environment (AGATE_MCA_$devices)"
info 0 "AGATE_MCA_mca_base_param_files=~/.agate/mca-params.conf,$scratch/site"
has $devices 3 "file ($user_file:2)"
has accelerator_sim_memory 2147483648 "file ($scratch/site:2)"
shows '.devices[0].memory_bytes' 2147483648

info 0 "AGATE_MCA_mca_base_param_files=$scratch/site, ~/.agate/mca-params.conf"
has topo_bind_pinned false "file ($user_file:3)"
mkdir -p "$scratch/site,2" && cp -r "$scratch/.agate" "$scratch/site,2"
info 0 "HOME=$scratch/site,2" && has $devices 3 "file ($scratch/site,2/.agate/mca-params.conf:2)"

echo "AGATE_MCA_accelerator = null" >"$scratch/pasted"
info 0 "AGATE_MCA_mca_base_param_files=$scratch/pasted" && says "did you mean accelerator?"
info 0 AGATE_MCA_accelerator_sim_devcies=1
says 'unknown parameter "accelerator_sim_devcies"' "did you mean $devices?"
info 0 AGATE_MCA_accelerator_cuda_anything=1 && silent # that component is not loaded
info 1 AGATE_MCA_accelerator_sim_memory=abc
says 'accelerator_sim_memory = "abc"' AGATE_MCA_accelerator_sim_memory "expected a size"
info 1 AGATE_MCA_$devices=17 && says "at most 16"
info 1 AGATE_MCA_$devices=0 && says "sim cannot start" "no device"
info 1 AGATE_MCA_accelerator_sim_fail=mem_aloc && says mem_aloc "expected OPERATION"
info 1 "AGATE_MCA_mca_base_param_files=$scratch/absent" && says "$scratch/absent" "No such file"
info 1 "AGATE_MCA_mca_base_param_files=$scratch" && says "Is a directory"
info 1 AGATE_MCA_mca_base_param_files=/dev/zero && says "over 1 MiB"
info 1 "AGATE_MCA_topo_xml_file=$scratch/site" && says topo_xml_file "hwloc cannot read"
printf '\n%s = many\n' $devices >"$user_file"
info 1 && says "$user_file:2" "whole number"
rm "$user_file"

info 0 AGATE_MCA_accelerator_sim_without=0xfffe AGATE_MCA_accelerator_sim_devices=1
shows '.devices[0].capabilities | join(",")' managed
shows '.devices[0].time_sliced' false
info 0 AGATE_MCA_accelerator_sim_time_sliced=true && shows '.devices[0].time_sliced' true
info 0 "AGATE_MCA_accelerator_rocm_x=1" "AGATE_MCA_mca_base_component_path=$scratch/"$'"\\\t\xff\xc3\xa9'
shows '.parameters[] | select(.name == "mca_base_component_path") | .value | explode[-5:] | @csv' \
    34,92,9,65533,233

tree=$(AGATE_MCA_accelerator_sim_devices=4 \
    AGATE_MCA_topo_xml_file=$top_srcdir/test/unit/two_sockets.xml \
    "$top_builddir/opal/tools/agate-info" | sed -n '/^Topology/,/^$/p')
diff - <(echo "$tree") <<'TREE'
Topology
  machine
  |-- package 0, NUMA node 0, CPUs 0,2
  |   |-- device 0, PCI 5151:01:00.0, nearest NIC mlx5_0, peer access to 1
  |   `-- device 1, PCI 5151:02:00.0, nearest NIC mlx5_1, peer access to 0
  `-- package 1, NUMA node 1, CPUs 1,3
      |-- device 2, PCI 5151:03:00.0, nearest NIC mlx5_2, peer access to 3
      `-- device 3, PCI 5151:04:00.0, nearest NIC mlx5_2, peer access to 2
TREE
