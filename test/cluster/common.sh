# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034 # the variables are for the tests
# Sourced by the cluster tests. Starts the test again as the head of a cluster that nothing outside
# can reach, and that ends with the test. Each node has its own host name, boot id, processes,
# shared memory and network. They are joined by veth pairs on a bridge, and share all other files.
# Each rank has a GPU of the CUDA stand-in, or with AGATE_TEST_GPU=1 the real driver.
namespaces=(--net --uts --ipc --pid --mount)
isolated=(unshare "${namespaces[@]}" --fork --kill-child --mount-proc)
if [ $$ != 1 ]; then
    refusal=$("${isolated[@]}" ip link add veth type veth 2>&1) && exec "${isolated[@]}" bash "$0"
    echo "SKIP: cannot make namespaces and veth pairs, which takes root and iproute2: $refusal"
    exit 77
fi
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/../mpi/common.sh"

cluster=$top_srcdir/test/cluster
subnet=10.77.0
nodes=(node1 node2)

# join NODE NUMBER
join() {
    local keeper init=
    "${isolated[@]}" sleep infinity &
    keeper=$!
    until [[ $init && $(<"/proc/$init/comm") == sleep ]]; do
        init=$(xargs <"/proc/$keeper/task/$keeper/children")
    done
    echo "$init" >"$CLUSTER_STATE/$1.pid"
    cat /proc/sys/kernel/random/uuid >"$CLUSTER_STATE/$1.boot"
    echo "$subnet.$2 $1" >>/etc/hosts
    ip link add "$1" master switch up type veth peer name eth0 netns "$init"
    "$cluster/rsh" "$1" "hostname $1 && mount -t tmpfs none /dev/shm && mount -t sysfs none /sys &&
        mount --bind $CLUSTER_STATE/$1.boot /proc/sys/kernel/random/boot_id &&
        ip link set lo up && ip address add $subnet.$2/24 dev eth0 && ip link set eth0 up"
}

export CLUSTER_STATE=$scratch/cluster
mkdir "$CLUSTER_STATE"
printf '%s\n' '127.0.0.1 localhost' "$subnet.254 head" >"$CLUSTER_STATE/hosts"
mount --bind "$CLUSTER_STATE/hosts" /etc/hosts
hostname head
ip link set lo up
ip link add switch up type bridge
ip address add $subnet.254/24 dev switch
for i in "${!nodes[@]}"; do
    join "${nodes[i]}" $((i + 1))
done

# The ranks get every default of Agate's, and find the stand-in as they would the CUDA driver.
unset "${!AGATE_MCA_@}" HYDRA_IFACE OMPI_MCA_oob_tcp_if_include
export HOME=$scratch XDG_CONFIG_HOME=$scratch
export AGATE_TEST_COMPONENT=default AGATE_TEST_LAUNCHER=$cluster/launch CLUSTER_NODES=${nodes[*]}
if [[ ${AGATE_TEST_GPU:-0} != 1 ]]; then
    export LD_LIBRARY_PATH=$top_builddir/test/drivers/cuda/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export STANDIN_PER_RANK=only STANDIN_CUDA_EXCLUSIVE=1 STANDIN_CUDA_DEVICES=4 STANDIN_TOUCH=1
fi
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp UCX_TLS=self,sm,tcp FI_TCP_IFACE=eth0
# Open MPI by itself takes UCX only for a fast network. With threads, nothing else of Open MPI 4's
# makes a window over TCP.
export OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any OMPI_MCA_osc=sm,ucx
ucx_pml=(OMPI_MCA_pml=ucx)

cc -shared -fPIC "$cluster/no_disconnect.c" -o "$CLUSTER_STATE/no_disconnect.so"

report=$scratch/report

exhaustive() {
    [[ ${AGATE_TEST_EXHAUSTIVE:-0} == 1 ]]
}

# suite NAME MPI [VARIABLE=VALUE]...: runs test/mpi/NAME.sh on the cluster.
suite() {
    echo "== $* (at $SECONDS s)"
    local steps=120
    ! exhaustive || steps=600
    env AGATE_TEST_MPIS="$2" AGATE_TEST_STEPS="${AGATE_TEST_STEPS:-$steps}" "${@:3}" \
        bash "$top_srcdir/test/mpi/$1.sh"
}

# run_case MPI CASE RANKS [VARIABLE=VALUE]...: one of test/mpi/behaviour, with its report.
run_case() {
    echo "== $* (at $SECONDS s)"
    (
        export CK_RUN_CASE=$2 "${@:4}"
        launch "$1" "$3" "$agate_run" --report=ranks "$programs/behaviour-$1"
    ) >"$report" 2>&1 || fail "$(cat "$report")"
}

# check_neighbours MPI: of four ranks, each reaches the one on its own node without the library.
check_neighbours() {
    run_case "$1" all-pairs 4
    for rank in 0 1 2 3; do
        expect "rank $rank. node-shared .* among 2 ranks" "$report"
        expect '^2$' <(awk "/rank $rank. +node-(ring|pool|peer) / { n += \$4 } END { print n }" "$report")
        expect "rank $rank. +staged +4 " "$report"
    done
}

# check_node_first MPI: with no variable to say so, the ranks find that they all run the layer.
check_node_first() {
    run_case "$1" coll-mixed 4 AGATE_MCA_mpi_node_first_size=0
    expect 'rank 0. +coll-across ' "$report"
}
