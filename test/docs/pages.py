# SPDX-License-Identifier: BSD-3-Clause
"""Reads the manual: the README and the pages in docs/."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

TOP = Path(os.environ["top_srcdir"]).resolve()

FENCE = re.compile(
    r"^(?:<!-- (?P<key>[a-z ]+): (?P<value>\S+) -->\n)?```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Block:
    """A fenced block, and the comment before it.

    needs: gpu, openmpi5 or slurm   the test of that name runs it
    file: NAME                      it is saved under that name, for a later block
    from: PATH                      it is an excerpt of that file
    run by: PATH                    that script runs its commands
    run on: GPU                     it takes minutes, and is run by hand
    """

    where: str
    language: str
    text: str
    key: str
    value: str


class Page:
    def __init__(self, path):
        self.path = path
        self.name = str(path.relative_to(TOP))
        self.text = path.read_text(encoding="utf-8")
        self.prose = FENCE.sub("", self.text)
        self.blocks = [
            Block(
                f"{self.name}:{len(self.text[: found.start()].splitlines()) + 1}",
                found["language"],
                found["text"],
                found["key"] or "",
                found["value"] or "",
            )
            for found in FENCE.finditer(self.text)
        ]

    def anchors(self):
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings}


def pages():
    return [Page(path) for path in [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]]
