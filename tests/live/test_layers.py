# SPDX-License-Identifier: GPL-2.0-or-later
"""The includes keep to the table in docs/architecture.md."""

import re

from harness.machine import CHECKOUT

LIBRARY_HEADERS = {
    "curses": r"(ncursesw/)?(n?curses|term)\.h",
    "zstd": r"zstd.*",
    "libbpf": r"bpf/.*",
    "libelf": r"(gelf|libelf)\.h",
    "libunwind": r"libunwind.*",
    "capstone": r"capstone.*",
}


def layout():
    """From the top down: each directory, the layers that it may use, and its libraries."""
    page = (CHECKOUT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `(src/\w+|ui|bpf)` \|.*\|(.*)\|(.*)\|$", page, re.M)
    return [(CHECKOUT / path, set(re.findall(r"\w+", uses)), set(re.findall(r"\w+", libraries)))
            for path, uses, libraries in rows]


def includes(directory, quote):
    return [(file, name) for file in sorted(directory.glob("*.[ch]"))
            for name in re.findall(rf'^\s*#\s*include\s*{quote}([^">]+)', file.read_text(), re.M)]


def test_table_has_every_directory_and_runs_one_way():
    directories = [directory for directory, _, _ in layout()]
    sources = (file for top in ("src", "ui", "bpf") for file in (CHECKOUT / top).rglob("*.[ch]"))
    assert {file.parent for file in sources} == set(directories)
    for position, (directory, uses, _) in enumerate(layout()):
        assert uses <= {below.name for below in directories[position + 1:]}, directory


def test_each_directory_includes_just_the_layers_in_its_row():
    for directory, uses, _ in layout():
        used = {name.split("/")[-2]: f"{file.name} includes {name}"
                for file, name in includes(directory, '"') if "/" in name}
        assert used.keys() - {"base", directory.name} == uses, (directory, used)


def test_each_library_stays_in_its_directory():
    for directory, _, libraries in layout():
        used = {library: file.name for file, name in includes(directory, "<")
                for library, pattern in LIBRARY_HEADERS.items() if re.fullmatch(pattern, name)}
        assert used.keys() == libraries, (directory, used)
