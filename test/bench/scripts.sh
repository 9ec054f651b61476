#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# run-mpi, run-routes, run-collectives and report.py, over an mpirun that makes up its times.
set -euo pipefail
bench=${top_srcdir:?run this through make check}/contrib/bench
command -v python3 >/dev/null || {
    echo "SKIP: python3 is not installed"
    exit 77
}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir bin
cat >bin/mpirun <<'MPIRUN'
#!/bin/bash
case "$*" in
*agate-tune*) exec printf '%s ranks\n 1/2 plain halo 8 9.0 1.20\n 2/2 plain halo 64 9.0 1.%s1\n' "$2" "$2" ;;
*agate-run*bench-collectives*) exec printf 'a warning\nscan,8,10,7\nfp16,8,11,7\n' ;;
*ucc*bench-collectives*) exit 1 ;;
*bench-collectives*) exec echo "${*: -1},8,25,7" ;;
*agate-run*) time=10 ;;
*smcuda*) time=1000 ;;
*) time=25 ;;
esac
all=$*
for row in ${all##*bench-messages}; do
    [[ $row,$time != pool,25 ]] || exit 1
    printf 'a warning\n%s,65536,%s,7\ndone %s\n' "$row" "$time" "$row"
done
MPIRUN
chmod +x bin/mpirun

# fails STATUS TEXT COMMAND...
fails() {
    local status=0
    "${@:3}" >out 2>err || status=$?
    if [ "$status" != "$1" ] || ! grep -qF -- "$2" err; then
        echo "FAIL: ${*:3} ended with $status, and said: $(cat err)"
        exit 1
    fi
}

MODES=time-sliced RANKS="1 2 4" "$bench/run-routes" . . >out 2>err
diff <(grep -v / out) - <<'ROUTES'
1 ranks
2 ranks
4 ranks
2 of 6 rows are over 1.2 times the best.
ROUTES

MODES=time-sliced RANKS=4 PEERS="agate ucx ucc" ROWS="scan fp16" "$bench/run-collectives" . . >out 2>err
diff <(tail -n +3 out) - <<'COLLECTIVES'
| time-sliced | 4 | scan | 8 | 10.0 | - | 25.0 | - |
| time-sliced | 4 | fp16 | 8 | 11.0 | - | - | - |
COLLECTIVES

fails 2 "poll is none of the rows" "$bench/run-mpi" --rows=latency,poll . .
fails 1 "ucx: pool FAILED" "$bench/run-mpi" --modes=time-sliced --rows=latency,pool,vmm . .
mv out results.csv
diff <(grep -o 'step .*' err) - <<'PROGRESS'
step 1 of 3: time-sliced, agate: latency pool vmm
step 2 of 3: time-sliced, smcuda: latency pool vmm
step 3 of 3: time-sliced, ucx: latency pool vmm
PROGRESS
printf 'mps,agate,vmm,65536,%s,7\n' 1 3000.4 9000 >>results.csv

python3 "$bench/report.py" results.csv --plot plot.svg | diff - <(
    cat <<'TABLE'
| microseconds | Agate, time-sliced | best peer | speed | Agate, MPS | best peer | speed |
| --- | ---: | ---: | ---: | ---: | ---: | ---: |
| latency, 64 KiB | 10.0 | 25.0 (UCX) | 2.50x |  |  |  |
| pool memory, 64 KiB | 10.0 | 1,000 (smcuda) | 100x |  |  |  |
| VMM memory, 64 KiB | 10.0 | 25.0 (UCX) | 2.50x | 3,000 |  |  |

Failed: UCX, time-sliced: pool memory
TABLE
)

python3 - <<'PLOT'
from xml.etree import ElementTree

svg = ElementTree.parse("plot.svg")
marks = [(float(m.get("cy")), float(m.get("cx"))) for m in svg.iterfind("{*}circle")]
legend, latency, pool, vmm = (
    sorted(x for y, x in marks if y == line) for line in sorted({y for y, _ in marks})
)
assert [len(legend), len(latency), len(pool), len(vmm)] == [3, 3, 2, 4]
ticks = [(t.text, float(t.get("x"))) for t in svg.iterfind("{*}text")]
assert ("10", round(pool[0])) in ticks and ("ms", round(pool[1])) in ticks
assert abs((latency[1] - latency[0]) / (latency[2] - latency[0]) - 0.199) < 0.001  # log 2.5 / log 100
PLOT

echo "mps,agate,vmm,8,0,7" >bad.csv
fails 1 "bad.csv: line 1: sizes and times must be positive" python3 "$bench/report.py" bad.csv
echo "mps,mvapich,vmm,8,1,7" >bad.csv
fails 1 "'mvapich' is none of agate" python3 "$bench/report.py" bad.csv
fails 1 "no results" python3 "$bench/report.py" /dev/null
