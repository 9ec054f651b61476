#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The ranks find out alike who runs the layer. Whatever the name service does, MPI_Init ends: in a job
# that works, or with the cause.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

export AGATE_MCA_mpi_node_size=1 AGATE_MCA_mpi_node_first_size=0 CK_RUN_CASE=coll-mixed
export AGATE_MCA_mpi_everywhere_timeout_ms=5000 AGATE_TEST_TIMEOUT=40
report=$scratch/report

# run_with FAULT-OF-RANK-0 FAULT-OF-RANK-1 [COMMAND-OF-RANK-2...]
run_with() {
    echo "$mpi: $*"
    local faulty=("$agate_run" --report=ranks "${after_layer[@]}" "$scratch/faults.so" "$program")
    launch "$mpi" 1 env NAME_SERVICE_FAULT="$1" "${faulty[@]}" \
        : -n 1 env NAME_SERVICE_FAULT="$2" "${faulty[@]}" ${3:+: -n 1 "${@:3}"} >"$report" 2>&1
}

# check_absent RANKS RANKS-OF-A-NODE ABSENT: that rank, if there is one, does not run the layer.
check_absent() {
    echo "$mpi: $1 ranks, $2 to a node, without rank $3"
    # shellcheck disable=SC2016 # for that shell
    AGATE_MCA_mpi_node_size=$2 AGATE_MCA_mpi_pipeline_size=1 AGATE_MCA_mpi_report_ranks=1 launch "$mpi" "$1" \
        bash -c '((${PMIX_RANK:-$PMI_RANK} == $0)) && export WITHOUT_LAYER=1 && shift; exec "$@"' \
        "$3" "$agate_run" "$program" >"$report" 2>&1 || fail "$(cat "$report")"
    local found
    found=$(grep -c ' fallback-coll-strangers ' "$report" || true)
    ((found == ($3 < $1 ? $1 - 1 : 0))) || fail "$(cat "$report")"
}

for mpi in "${mpis[@]}"; do
    program=$programs/behaviour-$mpi
    if [[ $mpi == openmpi ]]; then # which has PMIx
        for absent in 0 4 6 7; do
            check_absent 7 2 $absent
        done
        continue
    fi
    check_absent 5 3 5
    compile "$mpi" -D_GNU_SOURCE -shared -fPIC "$top_srcdir/test/mpi/name_service.c" \
        -o "$scratch/faults.so"

    for faults in "publish:1+ publish:1" "lookup:1 lookup:2" "unpublish:1+ verdict:2"; do
        run_with "${faults% *}" "${faults#* }" || fail "$(cat "$report")"
        expect ' coll-pipelined ' "$report"
    done
    [[ $mpi == mpich || ${AGATE_TEST_EXHAUSTIVE:-0} == 1 ]] || continue

    # Rank 0 cannot say that it has stopped counting.
    run_with unpublish:1+ none env WITHOUT_LAYER=1 "$program" ||
        fail "$(cat "$report")"
    expect ' fallback-coll-strangers ' "$report"

    # Rank 1 is counted, and hears no more.
    run_with none verdict:1+ && fail "the job ran"
    expect '^agate: MPI_Init.*runs the layer, but did not answer again' "$report"
done
