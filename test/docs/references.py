# SPDX-License-Identifier: BSD-3-Clause
"""Checks that what the manual names exists, and that no block of it escapes being run."""

import re
import sys

from pages import TOP, Page, pages

SOURCE_FOLDERS = ("opal", "components", "mpi", "contrib", "test", "config")
NEEDS = ("gpu", "openmpi5", "slurm")
MOST_WORDS = 19000


def read_sources(*folders):
    files = (path for folder in folders for path in (TOP / folder).rglob("*"))
    return "\n".join(
        path.read_text(errors="replace")
        for path in files
        if path.is_file() and path.suffix not in (".md", ".pyc")
    )


SOURCES = read_sources(*SOURCE_FOLDERS)
WORDS = set(re.findall(r"\w+", SOURCES))
STRINGS = set(re.findall(r'"([\w-]+)"', read_sources("opal", "components", "mpi")))


def exists(path):
    """A tarball lacks what only a clone needs."""
    is_left_out = path.startswith(".ci/") and not (TOP / ".git").exists()
    return is_left_out or (TOP / path).exists()


def broken_links(page):
    for target in re.findall(r"\]\(([^)]+)\)", page.prose):
        name, _, anchor = target.partition("#")
        path = (page.path.parent / name).resolve() if name else page.path
        if "://" in target:
            continue
        if not path.exists():
            yield f"the link to {target} leads nowhere"
        elif anchor and anchor not in Page(path).anchors():
            yield f"{path.name} has no heading for #{anchor}"


def unknown_names(page):
    code = " ".join(re.findall(r"`([^`]+)`", page.prose))
    folders = "|".join((*SOURCE_FOLDERS, "docs", r"\.ci"))
    for path in re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./-]+", code):
        if not exists(path) and "NAME" not in path:
            yield f"there is no {path}"
    for name in re.findall(r"\b(?:agate_[a-z0-9_]+(?=\()|AGATE_(?!MCA)\w+)", code):
        if name not in WORDS:
            yield f"{name} is not in the code"
    parameters = re.findall(r"\bAGATE_MCA_([a-z]\w+[a-z])\b", page.text)
    parameters += re.findall(r"(?<![\w-])(?:rcache|topo|accelerator_base)_\w+", code)
    for name in parameters + re.findall(
        r"\b(?:fallback|coll|node|stream)-[a-z-]+\b", code
    ):
        if name not in STRINGS and "example" not in name:
            yield f"there is no parameter or route {name}"
    for options in re.findall(r"`agate-(?:run|info)((?: --[\w=-]+)+)", page.prose):
        for option in re.findall(r"--([\w-]+)", options):
            if option not in STRINGS:
                yield f"there is no option --{option}"


def unquoted_lines(block):
    source = {line.strip() for line in (TOP / block.value).read_text().splitlines()}
    return [line for line in block.text.splitlines() if line.strip() not in source]


def untested_blocks(page):
    for index, block in enumerate(page.blocks):
        later = "".join(b.text for b in page.blocks[index + 1 :] if b.language == "sh")
        if block.key == "file":
            good = (
                block.value in later
                or block.value == "CMakeLists.txt"
                and "cmake " in later
            )
        elif block.key == "from":
            good = not unquoted_lines(block)
        elif block.key == "run by":
            good = exists(block.value)
        elif block.key == "run on":
            good = block.value == "GPU"
        elif block.key == "needs":
            good = block.language == "sh" and block.value in NEEDS
        else:
            good = not block.key and block.language in ("sh", "text")
        if not good:
            yield f"nothing runs the block at {block.where}; see pages.py"


def main():
    manual = pages()
    problems = [
        f"{page.name}: {problem}"
        for page in manual
        for check in (broken_links, unknown_names, untested_blocks)
        for problem in check(page)
    ]
    problems += [
        f"README.md: it does not list {page.name}"
        for page in manual[1:]
        if f"]({page.name})" not in manual[0].text
    ]
    words = sum(len(page.text.split()) for page in manual)
    if words > MOST_WORDS:
        problems.append(f"the manual has {words} words, and may have {MOST_WORDS}")
    print("\n".join(problems) or f"{len(manual)} pages are in order")
    return 1 if problems else 0


sys.exit(main())
