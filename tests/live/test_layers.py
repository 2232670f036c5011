# SPDX-License-Identifier: GPL-2.0-or-later
"""The source keeps to the table in docs/architecture.md, and its includes run one way."""

import collections
import graphlib
import re

from harness.machine import CHECKOUT

LIBRARY_HEADERS = {
    "curses": r"(ncursesw/)?(n?curses|term)\.h",
    "zstd": r"zstd.*",
    "libbpf": r"bpf/.*",
    "libelf": r"(gelf|libelf)\.h",
    "libdw": r"elfutils/libdw.*|dwarf\.h",
    "libdebuginfod": r"elfutils/debuginfod\.h",
    "libunwind": r"libunwind.*",
    "capstone": r"capstone.*",
}
MAX_MODULES = 20
SOURCES = sorted(file for top in ("src", "ui", "bpf") for file in (CHECKOUT / top).rglob("*.[ch]"))


def name_of(folder):
    return str(folder.relative_to(CHECKOUT)).removeprefix("src/")


def layout():
    """From the top down: each folder, the folders that it may use, and its libraries."""
    page = (CHECKOUT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `((?:src|ui|bpf)[\w/]*)` \|.*\|(.*)\|(.*)\|$", page, re.M)
    return [(CHECKOUT / path, set(re.findall(r"[\w/]+", uses)), set(re.findall(r"\w+", libraries)))
            for path, uses, libraries in rows]


def includes(file, quote):
    return re.findall(rf'^\s*#\s*include\s*{quote}([^">]+)', file.read_text(), re.M)


def included_sources(file):
    """Generated headers are not among them."""
    places = (base / name for name in includes(file, '"')
              for base in (file.parent, CHECKOUT / "src", CHECKOUT))
    return {place for place in places if place in SOURCES}


def test_table_has_every_directory_and_runs_one_way():
    folders = [folder for folder, _, _ in layout()]
    assert {file.parent for file in SOURCES} == set(folders)
    for position, (folder, uses, _) in enumerate(layout()):
        assert uses <= {name_of(below) for below in folders[position + 1:]}, folder


def test_each_directory_includes_just_the_layers_in_its_row():
    for folder, uses, _ in layout():
        used = {name_of(header.parent): f"{file.name} includes {header.name}"
                for file in folder.glob("*.[ch]") for header in included_sources(file)}
        assert used.keys() - {"base", "model", name_of(folder)} == uses, (folder, used)


def test_model_and_base_are_at_the_bottom():
    """Any folder above them may use them without saying so."""
    assert [name_of(folder) for folder, _, _ in layout()][-2:] == ["model", "base"]
    assert {header.parent.name for file in (CHECKOUT / "src/base").glob("*.[ch]")
            for header in included_sources(file)} == {"base"}


def test_each_library_stays_in_its_directory():
    for folder, _, libraries in layout():
        used = {library: file.name for file in folder.glob("*.[ch]") for name in includes(file, "<")
                for library, pattern in LIBRARY_HEADERS.items() if re.fullmatch(pattern, name)}
        assert used.keys() == libraries, (folder, used)


def test_no_modules_include_each_other():
    """A module is a .c file with its header."""
    uses = collections.defaultdict(set)
    for file in SOURCES:
        module = file.with_suffix("")
        uses[module] |= {header.with_suffix("") for header in included_sources(file)} - {module}
    assert list(graphlib.TopologicalSorter(uses).static_order())


def test_no_folder_outgrows_its_job():
    modules = collections.Counter(module.parent for module in {f.with_suffix("") for f in SOURCES})
    assert not {name_of(folder): count for folder, count in modules.items() if count > MAX_MODULES}


def test_no_tag_is_defined_twice():
    """bpf/base/kernel.h has to use the kernel's own tags, and no user-space file sees it."""
    places = collections.defaultdict(list)
    for file in set(SOURCES) - {CHECKOUT / "bpf/base/kernel.h"}:
        for tag in re.findall(r"\b(?:struct|enum|union) (\w+) \{", file.read_text()):
            places[tag].append(file.name)
    assert not {tag: files for tag, files in places.items() if len(files) > 1}
