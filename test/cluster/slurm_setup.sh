# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with the tests
# Sourced after test/mpi/common.sh, in namespaces of the test's own: Slurm, from the folder that
# AGATE_TEST_SLURM names, in which Debian's packages were unpacked.
[[ ${AGATE_TEST_SLURM:-} ]] || skip "AGATE_TEST_SLURM is not set"

slurm=$AGATE_TEST_SLURM/usr
slurm_plugins=$(dirname "$(find "$slurm" -name libslurmfull.so)")
slurm_log=$scratch/slurm/log
slurmd=("$slurm"/sbin/slurmd-wlm -D -d "$slurm"/sbin/slurmstepd-wlm)
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$slurm_plugins
export PATH=$slurm/bin:$PATH SLURM_CONF=$scratch/slurm/slurm.conf

# slurm_configure HEAD NODE...: the test then starts `slurmd` on each node.
slurm_configure() {
    local names=${*:2}
    mkdir -p "$scratch/slurm"
    cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$1
AuthType=auth/none
CredType=cred/none
PluginDir=$slurm_plugins
ProctrackType=proctrack/pgid
SlurmdParameters=config_overrides
StateSaveLocation=$scratch/slurm
SlurmdSpoolDir=$scratch/slurm/%n
SlurmctldPidFile=$scratch/slurm/slurmctld.pid
SlurmdPidFile=$scratch/slurm/%n.pid
SlurmdLogFile=$scratch/slurm/%n.log
TmpFS=/dev/shm
MailProg=/bin/true
NodeName=${names// /,} CPUs=2
PartitionName=all Nodes=ALL Default=YES
CONF
    # This one needs no control groups until a plugin asks for them.
    echo CgroupPlugin=cgroup/v1 >"$scratch/slurm/cgroup.conf"
}

# Starts the controller, and waits for the nodes.
slurm_start() {
    local deadline=$((SECONDS + 30))
    "$slurm"/sbin/slurmctld-wlm -D >>"$slurm_log" 2>&1 &
    until [[ $(sinfo -h -o %t) == idle ]]; do
        ((SECONDS < deadline)) || skip "this Slurm does not start: $(grep -E 'error|fatal' "$slurm_log" | tail -n 1)"
        sleep 0.2
    done
}
