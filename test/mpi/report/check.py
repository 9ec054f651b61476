# SPDX-License-Identifier: BSD-3-Clause
"""Checks what a case of program.c has written. Usage: check.py CHECK FILE [WORD]..."""

import json
import sys
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

SMALL, LARGE = 1 << 10, 1 << 19


def load(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def amount(rank, call, family):
    """The count and bytes of a call, on the routes whose names begin with `family`."""
    rows = [
        row
        for row in rank["calls"]
        if row["call"] == call and (row["route"] or "-").startswith(family)
    ]
    return sum(row["count"] for row in rows), sum(row["bytes"] for row in rows)


def known(path, name):
    job = load(path)
    assert job["command"].endswith(name), job["command"]
    first, second = job["ranks"]
    for rank, call, family, expected in [
        (first, "MPI_Send", "node-", (10, 10 * SMALL)),
        (second, "MPI_Recv", "node-", (10, 10 * SMALL)),
        (second, "MPI_Recv", "host", (1, 7)),
        (first, "MPI_Isend", "node-", (5, 5 * LARGE)),
        (first, "MPI_Irecv", "node-", (5, 5 * LARGE)),
        (first, "MPI_Waitall", "-", (6, 0)),
        (first, "MPI_Recv_init", "node-", (3, 3 * SMALL)),
        (second, "MPI_Send_init", "node-", (3, 3 * SMALL)),
        (second, "MPI_Allreduce", "coll-", (3, 3 * 2 * 4 * SMALL)),
        (first, "MPI_Ibcast", "coll-", (3, 3 * SMALL)),
        (first, "MPI_Get", "rma-", (1, 20)),
    ]:
        assert amount(rank, call, family) == expected, (call, rank["calls"])

    traffic = Counter()
    for rank in job["ranks"]:
        for flow in rank["traffic"]:
            traffic[flow["from"], flow["to"]] += flow["bytes"]
        assert 0 < sum(row["time_ns"] for row in rank["calls"]) <= rank["elapsed_ns"]
    assert traffic == {
        (0, 0): 100,
        (0, 1): 10 * SMALL + 5 * LARGE + 100 + 7,
        (1, 0): 5 * LARGE + 3 * SMALL + 3 * SMALL + 100 + 20,
        (1, 1): 100,
    }, traffic
    assert {"up_to": LARGE, "count": 10} in first["sizes"], first["sizes"]


def many(path):
    receiver = load(path)["ranks"][1]
    assert amount(receiver, "MPI_Irecv", "") == (17000, 17000), receiver["calls"]
    assert amount(receiver, "MPI_Irecv", "node-") == (1, 1), receiver["calls"]


def cause(path, call, route, expected):
    """Every such call of rank 0 has that cause."""
    rows = load(path)["ranks"][0]["calls"]
    found = {(r["route"], r["cause"]) for r in rows if r["call"] == call and r["route"]}
    assert found == {(route, expected)}, rows


def finding(path, expected, call, *words):
    first = load(path)["findings"][0]
    assert (first["cause"], first["call"]) == (expected, call), first
    assert " ".join(words) in first["text"], first


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.texts = Counter(), []

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        assert not {"src", "href", "onerror"} & dict(attributes).keys(), attributes

    def handle_data(self, data):
        self.texts.append(data.strip())


def page(path, name):
    found = Page()
    found.feed(Path(path).read_text(encoding="utf-8", errors="replace"))
    assert found.tags["script"] == 0 and found.tags["rect"] == 1 + 4, found.tags
    assert any(text.endswith(name) for text in found.texts), found.texts
    for text in "MPI_Allreduce", "rank 0 to rank 1: 2.50 MiB", "512 KiB":
        assert text in found.texts, (text, found.texts)


globals()[sys.argv[1]](*sys.argv[2:])
