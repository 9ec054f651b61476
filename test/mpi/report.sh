#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The report in each form, the ranges for profilers, and the answer of a job that hangs.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

here=$top_srcdir/test/mpi/report
export AGATE_MCA_accelerator_sim_max_delay_ms=1
cd "$scratch"

# run CASE [NAME=VALUE | OPTION]...: the options are agate-run's, and `words` the program's.
run() {
    echo "$mpi: $*"
    local word variables=() options=()
    for word in "${@:2}"; do
        if [[ $word == -* ]]; then options+=("$word"); else variables+=("$word"); fi
    done
    rm -f r.*
    launch "$mpi" 2 env CK_RUN_CASE="$1" "${variables[@]}" "$agate_run" "${options[@]}" \
        "$programs/report-$mpi" "${words[@]}" >out 2>&1
}

must_run() {
    run "$@" || fail "$(cat out)"
}

check() {
    python3 "$here/check.py" "$@"
}

# until_printed PATTERN [COMMAND...]: repeats the command until the job has printed that.
until_printed() {
    for _ in {1..100}; do
        ! grep -Eq -- "$1" out || return 0
        "${@:2}"
        sleep 0.3
    done
    touch first second third
    expect "$1" out
}

ask_launcher() {
    pkill -USR1 -f "^$(setting "$mpi" exec) .*SCRATCH=$scratch"
}

check_hang() {
    rm -f first second third
    : >out
    must_run hang SCRATCH="$scratch" &
    until_printed '^ready' true
    until_printed 'rank 0.: a stream has waited .* MPIX_Recv_enqueue .* rank 1 with tag 9' ask_launcher
    until_printed 'rank 0.: thread [0-9]+ is in MPI_Waitall on 2 requests' ask_launcher
    expect 'rank 0.: +pending: MPI_Irecv from rank 0 .world rank 1. with tag 7 on .* rank 1 of 2' out
    expect 'rank 0.: +given: MPI_Issend to rank 1 with tag 8 on MPI_COMM_WORLD' out
    until_printed 'rank 1.: thread [0-9]+ is outside MPI, after MPI_Comm_split' true
    touch first
    until_printed 'rank 0.: .* in MPI_Allreduce on MPI_COMM_WORLD, and waits for world rank 1' ask_launcher
    touch second
    until_printed 'rank 0.: .* in MPIX_Matchall to rank 1 .*with tag 6' ask_launcher
    touch third
    wait $!
}

for mpi in "${mpis[@]}"; do
    name='</code><script>"a\b"&amp;</script> é'
    words=($'\xff\n' "$name")
    must_run known --report --report=r.json --report=r.html
    words=()
    check known r.json "$name"
    check page r.html "$name"
    [[ $(grep -c '^agate' out) == 1 ]] || fail "not one summary: $(cat out)"
    expect '^agate: 2 ranks ran for ' out
    expect '^MPI_Ssend +host +1 +7 B .* 0$' out
    expect '^1\. ' out
    must_run callback --report
    expect '^MPI_Recv +node-' out
    check_hang
done

mpi=${mpis[0]}
must_run late --report=r.json
check finding r.json other-ranks MPI_Irecv Rank 1 waited least
reject '^agate' out
must_run late-host --report=r.json
check finding r.json other-ranks MPI_Recv
while read -r route limit; do
    must_run late-match --report --report=r.json "AGATE_MCA_mpi_device_limit=$limit"
    check finding r.json other-ranks MPIX_Matchall
    expect "^MPIX_Start_enqueue +$route +8 +4.00 MiB " out
done <<CASES
stream-node 256m
stream-device 1m
CASES
expect '^fallback-stream-pair +4 ' out
must_run two-routes --report
expect '^MPIX_Startall_enqueue +stream-node +2 +1.00 MiB ' out
expect '^MPIX_Startall_enqueue +stream-helper +2 +2.00 KiB ' out
must_run no-gpu --report
expect '^fallback-unmapped +1 ' out
reject '^fallback-pool ' out
must_run exchange --report
expect '^MPI_Sendrecv +host +2 +200 B ' out
expect '^MPI_Sendrecv_replace +host +1 +305 B ' out
must_run short --report
for row in {MPI_Recv,MPI_Irecv}' +'{host,staged}; do
    expect "^$row +1 +5 B " out
done
must_run kernel --report=r.json
check finding r.json own-kernels MPI_Allreduce
must_run many --report=r.json
check many r.json
must_run statistics
reject '^agate' out
must_run handler

while read -r call route cause variables; do
    # shellcheck disable=SC2086 # several words
    must_run messages --report --report=r.json $variables
    check cause r.json "$call" "$route" "$cause"
    [[ $cause != fallback-* ]] || expect "^$cause .* see mpi_" out
done <<CASES
MPI_Isend staged route-off AGATE_MCA_mpi_node_route=off
MPI_Recv_init staged between-nodes AGATE_MCA_mpi_node_size=1
MPI_Send staged stranger AGATE_MCA_mpi_node_size=1 AGATE_MCA_mpi_everywhere=false
MPI_Isend staged fallback-shared AGATE_MCA_mpi_shared_limit=0
MPI_Isend node-pool time-slices AGATE_MCA_mpi_node_route=pool AGATE_MCA_accelerator_sim_time_sliced=1
CASES

echo "$mpi: one rank reports"
CK_RUN_CASE=messages launch "$mpi" 1 "$programs/report-$mpi" : \
    -n 1 "$agate_run" --report --report=alone.json "$programs/report-$mpi" >out 2>&1 || fail "$(cat out)"
expect '^agate: Rank 1 alone' out
expect '"rank": 1' alone.1.json

! run messages --report=missing/r.html || fail "the job ran"
expect '^agate: MPI_Init_thread: cannot write the report .No such file.*missing/r.html' out
ln -s /dev/full full.json
must_run messages --report=full.json
expect '^agate: cannot write the report to .*full.json: No space' out
expect '^MPI_Isend ' out
! "$agate_run" --report=r.txt true 2>out || fail "another kind of file was taken"
expect 'takes FILE.json, FILE.html' out

read -ra cuda_flags <<<"$(setting cuda cppflags)"
"${CC:-cc}" -shared -fPIC "${cuda_flags[@]}" "$here/profiler.c" -o profiler.so
profilers=("LD_PRELOAD=$PWD/profiler.so ROCP_TOOL_LIBRARIES=tool")
! sanitized || profilers=() # whose run-time library must come first
! grep -q InitializeInjectionNvtx2 profiler.so || profilers+=("NVTX_INJECTION64_PATH=$PWD/profiler.so")
for variables in "${profilers[@]}"; do
    # shellcheck disable=SC2086 # several words
    must_run known $variables
    [[ $(grep -c '^range 0 MPI_Allreduce$' out) == 6 ]] || fail "$(cat out)"
    expect '^range 1 MPI_Allreduce: coll-' out
    expect '^mark MPI_Irecv: node-' out
    reject '^agate|^range [2-9]' out
done
