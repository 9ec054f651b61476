#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Turn the results of run-mpi into a Markdown table, and a plot."""

import argparse
import csv
import math
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

COLUMNS = ["mode", "peer", "row", "bytes", "microseconds", "rounds"]
MODES = {"time-sliced": "time-sliced", "mps": "MPS"}
ROWS = {
    "latency": "latency",
    "window": "window of 32, per message",
    "pool": "pool memory",
    "vmm": "VMM memory",
    "managed": "managed memory",
    "face": "strided halo face",
    "face-contiguous": "the same bytes in one block",
    "allreduce": "allreduce",
    "stencil": "stencil step, halo planes",
    "tcp": "latency over TCP",
    "host": "host latency, GPU in use",
    "host-only": "host latency, GPU unused",
}
# Colours that readers with any kind of colour blindness can tell apart.
PEERS = {
    "agate": ("Agate", "#d55e00"),
    "smcuda": ("smcuda", "#0072b2"),
    "ucx": ("UCX", "#009e73"),
    "ucc": ("UCC", "#cc79a7"),
    "stock": ("Open MPI", "#666666"),
}

Case = tuple[str, int]  # a row, and its bytes


@dataclass
class Results:
    """Microseconds by case, mode and peer: the median, if a case was run several times."""

    times: dict[Case, dict[str, dict[str, float]]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @property
    def modes(self) -> list[str]:
        return [
            mode for mode in MODES if any(mode in case for case in self.times.values())
        ]


def parse_sample(fields: list[str]) -> tuple[int, float]:
    size, time = int(fields[3]), float(fields[4])
    if size <= 0 or not 0 < time < math.inf:
        raise ValueError("sizes and times must be positive")
    return size, time


def parse(text: str) -> Results:
    """Raise ValueError, naming the line, unless the text is as run-mpi writes it."""
    results = Results()
    samples: dict[tuple[Case, str, str], list[float]] = defaultdict(list)
    for number, line in enumerate(text.splitlines(), 1):
        fields = next(csv.reader([line]), [])
        if not fields or line.startswith("#") or fields == COLUMNS:
            continue
        try:
            if len(fields) != len(COLUMNS):
                raise ValueError(f"expected {','.join(COLUMNS)}")
            for name, known in zip(fields, (list(MODES), list(PEERS), list(ROWS))):
                if name not in known:
                    raise ValueError(f"{name!r} is none of {', '.join(known)}")
            mode, peer, row = fields[:3]
            if any(fields[3:]):
                size, time = parse_sample(fields)
                samples[(row, size), mode, peer].append(time)
            else:
                results.failures.append(f"{PEERS[peer][0]}, {MODES[mode]}: {ROWS[row]}")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    if not samples:
        raise ValueError("it holds no results")
    for key in sorted(
        samples, key=lambda key: (list(ROWS).index(key[0][0]), key[0][1])
    ):
        case, mode, peer = key
        by_mode = results.times.setdefault(case, {})
        by_mode.setdefault(mode, {})[peer] = statistics.median(samples[key])
    return results


def label(case: Case) -> str:
    row, size = case
    for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB")):
        if size % unit == 0:
            return f"{ROWS[row]}, {size // unit} {name}"
    return f"{ROWS[row]}, {size} B"


def figure(value: float) -> str:
    """Three digits, or all before the point."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def cells(times: dict[str, float]) -> list[str]:
    """Agate's time, the best other one, and how many times as fast Agate is."""
    ours = times.get("agate")
    best = min(
        (peer for peer in times if peer != "agate"), key=times.__getitem__, default=None
    )
    return [
        figure(ours) if ours else "",
        f"{figure(times[best])} ({PEERS[best][0]})" if best else "",
        f"{figure(times[best] / ours)}x" if ours and best else "",
    ]


def table(results: Results) -> str:
    heading = ["microseconds"]
    for mode in results.modes:
        heading += [f"Agate, {MODES[mode]}", "best peer", "speed"]
    lines = [heading, ["---"] + ["---:"] * (len(heading) - 1)]
    for case, by_mode in results.times.items():
        lines.append([label(case)])
        for mode in results.modes:
            lines[-1] += cells(by_mode.get(mode, {}))
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return text + "".join(f"\nFailed: {failure}\n" for failure in results.failures)


LABEL_WIDTH, PANEL_WIDTH, PANEL_GAP, LINE_HEIGHT, TOP = 250, 320, 40, 18, 62


def svg_text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def svg_line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="#ddd"/>'


def svg_mark(x: float, y: float, peer: str) -> str:
    colour = PEERS[peer][1]
    fill = colour if peer == "agate" else "none"
    return f'<circle cx="{x:.1f}" cy="{y:.0f}" r="4" fill="{fill}" stroke="{colour}"/>'


def panel(results: Results, mode: str, left: float, decades: range) -> list[str]:
    """One mode's times, on a logarithmic axis that spans these powers of ten."""

    def x_of(power: float) -> float:
        return left + PANEL_WIDTH * (power - decades[0]) / (len(decades) - 1)

    bottom = TOP + LINE_HEIGHT * (len(results.times) - 0.5)
    parts = [svg_text(left + PANEL_WIDTH / 2, TOP - 18, MODES[mode])]
    for power in decades:
        scale, unit = (6, "s") if power >= 6 else (3, "ms") if power >= 3 else (0, "µs")
        parts.append(svg_line(x_of(power), TOP - 9, x_of(power), bottom))
        parts.append(svg_text(x_of(power), bottom + 14, f"{10.0 ** (power - scale):g}"))
        parts.append(svg_text(x_of(power), bottom + 27, unit))
    for index, by_mode in enumerate(results.times.values()):
        y = TOP + LINE_HEIGHT * index
        parts.append(svg_line(left, y, left + PANEL_WIDTH, y))
        for peer, time in by_mode.get(mode, {}).items():
            parts.append(svg_mark(x_of(math.log10(time)), y, peer))
    return parts


def plot(results: Results) -> str:
    """A line for each case, with a mark for each peer, and a panel for each mode."""
    by_peer = [
        times for by_mode in results.times.values() for times in by_mode.values()
    ]
    powers = [
        math.floor(math.log10(time)) for times in by_peer for time in times.values()
    ]
    decades = range(min(powers), max(powers) + 2)
    width = LABEL_WIDTH + len(results.modes) * (PANEL_WIDTH + PANEL_GAP)
    height = TOP + LINE_HEIGHT * len(results.times) + 30
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        svg_text(LABEL_WIDTH - 12, 20, "Time: further left is faster", "end"),
    ]
    present = [peer for peer in PEERS if any(peer in times for times in by_peer)]
    for index, peer in enumerate(present):
        x = LABEL_WIDTH + 10 + 70 * index
        parts += [svg_mark(x, 16, peer), svg_text(x + 8, 20, PEERS[peer][0], "start")]
    for index, case in enumerate(results.times):
        parts.append(
            svg_text(
                LABEL_WIDTH - 12, TOP + LINE_HEIGHT * index + 4, label(case), "end"
            )
        )
    for index, mode in enumerate(results.modes):
        parts += panel(
            results, mode, LABEL_WIDTH + index * (PANEL_WIDTH + PANEL_GAP), decades
        )
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the CSV that run-mpi printed")
    parser.add_argument(
        "--plot", type=Path, metavar="SVG", help="also draw the results here"
    )
    arguments = parser.parse_args()
    try:
        results = parse(arguments.results.read_text(encoding="utf-8"))
        if arguments.plot:
            arguments.plot.write_text(plot(results), encoding="utf-8")
    except OSError as error:
        sys.exit(f"{parser.prog}: {error}")
    except ValueError as error:
        sys.exit(f"{parser.prog}: {arguments.results}: {error}")
    print(table(results), end="")


if __name__ == "__main__":
    main()
