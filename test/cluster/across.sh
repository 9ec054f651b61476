#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Pipelines and node-first collectives over TCP: at the link's own speed, on a slow link, and beside a
# node that lacks the layer.
# shellcheck source=test/cluster/common.sh
. "$(dirname "$0")/common.sh"

mpi=${mpis[0]}
small=(AGATE_MCA_mpi_pipeline_size=2k AGATE_MCA_mpi_pipeline_chunk_size=16k AGATE_MCA_mpi_node_first_size=1k)

# on_simulator [NAME=VALUE]... PROGRAM ARGUMENT...
on_simulator() {
    echo "== $* (at $SECONDS s)"
    launch "$mpi" 2 env "${small[@]}" SCRATCH="$scratch" AGATE_MCA_accelerator=sim \
        AGATE_MCA_accelerator_sim_max_delay_ms=1 "$@" >"$report" 2>&1 || fail "$(cat "$report")"
}

# faults SCENARIO...
faults() {
    on_simulator "$programs/faults-$mpi" "$@"
}

# soak TRANSFERS: most of its messages are of under 1 KiB.
soak() {
    on_simulator AGATE_MCA_mpi_report_ranks=1 AGATE_MCA_mpi_pipeline_size=512 "$programs/soak-$mpi" "$1"
    expect ' pipelined ' "$report"
}

# compare RANKS STEPS
compare() {
    env "${small[@]}" AGATE_TEST_MPIS="$mpi" AGATE_TEST_STEPS="$2" \
        bash "$top_srcdir/test/mpi/differential.sh" "$1" across
}

if exhaustive; then
    suite across "${mpis[*]}"
    faults message burst exchange collective
fi
run_case "$mpi" net-rounds 4 "${small[@]}"
expect ' coll-across ' "$report"
run_case "$mpi" net-late 2 "${small[@]}" WITHOUT_THREADS=1
run_case "$mpi" net-empty 2 WITHOUT_THREADS=1 SCRATCH="$scratch"
run_case "$mpi" windows 4 SCRATCH="$scratch"
AGATE_TEST_MPIS=$mpi OMPI_MCA_osc=sm,pt2pt AGATE_TEST_STEPS=20 bash "$top_srcdir/test/mpi/differential.sh" 3 windows
compare 3 150
faults message:0 burst:0 collective:0
soak 400

echo "== with node2 lacking the layer (at $SECONDS s)"
cat >"$scratch/on-node1" <<SCRIPT
#!/bin/bash
[[ \$HOSTNAME == node1 ]] || { export WITHOUT_LAYER=1 && shift && exec "\$@"; }
exec $agate_run "\$@"
SCRIPT
chmod +x "$scratch/on-node1"
for each in "${mpis[@]}"; do
    agate_run=$scratch/on-node1 run_case "$each" coll-mixed 4 "${small[@]}"
    expect 'rank 0. +fallback-coll-strangers ' "$report"
    reject 'pipelined' "$report"
done

echo "== on a link of 200 Mbit/s (at $SECONDS s)"
for node in "${nodes[@]}"; do
    tc qdisc add dev "$node" root tbf rate 200mbit burst 64k latency 100ms
done
run_case "$mpi" net-memory 2 AGATE_MCA_mpi_pipeline_chunk_size=128k WITHOUT_THREADS=1 SCRATCH="$scratch"
reject ' fallback-whole ' "$report"
compare 4 80
faults message:0
soak 100
for case in net-death net-coll-death; do
    ! (run_case "$mpi" $case 2 "${small[@]}") >"$scratch/death" 2>&1 || fail "the job ran"
    reject '^delivered' "$report"
done
