# SPDX-License-Identifier: GPL-2.0-or-later
"""perftop as its users get it: from the tarball, a clone, the Debian package, and as one file.

It builds perftop four times, so its name keeps it out of the everyday run: make check-install.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import results
from harness.child import as_user
from harness.frames import SUBJECTS
from harness.machine import BUILD, CHECKOUT, MS, NOBODY, require_root

DOCS = "share/doc/perftop"
INSTALLED = {"bin/perftop", "share/man/man1/perftop.1", "share/bash-completion/completions/perftop",
             f"{DOCS}/README.md", f"{DOCS}/contrib/perftop-metrics.service",
             f"{DOCS}/contrib/perftop-recorder.service",
             *(f"{DOCS}/docs/{page.name}" for page in CHECKOUT.glob("docs/*.*"))}
MAKE = ["make", "-s", f"-j{os.cpu_count()}"]


def run(*argv, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    done = subprocess.run(argv, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{argv}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


def files_in(tree):
    return {str(path.relative_to(tree)) for path in tree.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def dozer(tmp_path_factory):
    path = tmp_path_factory.mktemp("dozer") / "dozer"
    run("cc", "-O2", "-static", "-o", path, SUBJECTS / "dozer.c")
    return path


def check_records_and_reports(perftop, dozer):
    live = perftop.json("--total", "-o", "run.ptop", "--", dozer, 500)
    total = perftop.report("run.ptop")
    assert total["processes"] == live.total["processes"]
    thread = results.find_thread(total, comm="dozer")
    wait = results.main_wait(thread)
    assert results.in_order(wait["user"], "main", "doze") and wait["reason"] == "sleep"
    assert 490 * MS <= wait["ns"] <= live.reports[0]["ns"]
    assert f"dozer ({thread['tid']}): where it waits" in perftop.run("report", "run.ptop").stdout


def check_layout(tree, prefix):
    unit = (tree / DOCS / "contrib/perftop-metrics.service").read_text()
    assert f"ExecStart={prefix}/bin/perftop " in unit
    page = run("env", f"MANPATH={tree}/share/man", "MANWIDTH=200", "man", "perftop")
    assert f"{prefix}/{DOCS}/" in page
    for link in re.findall(r"\]\((docs/[^)#]+)", (tree / DOCS / "README.md").read_text()):
        assert (tree / DOCS / link).is_file()


def test_tarball(perftop, directory, dozer):
    """An ordinary user builds it and stages it, and nothing of the source remains."""
    run("make", "-C", BUILD, "dist")
    name = perftop.run("--version").stdout.strip().replace(" ", "-")
    source, stage = directory / name, directory / "stage"
    run("tar", "-C", directory, "-xf", BUILD / f"{name}.tar.gz")
    tracked = run("git", "ls-files", cwd=CHECKOUT).splitlines()
    for file in tracked:
        assert (source / file).read_bytes() == (CHECKOUT / file).read_bytes(), file
        assert os.access(source / file, os.X_OK) == os.access(CHECKOUT / file, os.X_OK), file

    def build(*argv):
        run(*as_user(NOBODY, ["env", "PATH=/usr/bin:/bin", *argv]), cwd=source)

    run("chown", "-R", str(NOBODY), source)
    build("./configure", "--prefix=/opt/top")
    build(*MAKE, "install", f"DESTDIR={stage}")
    assert files_in(stage) == {f"opt/top/{file}" for file in INSTALLED}
    kept = Path(shutil.copytree(stage / "opt/top", directory / "kept"))
    build(*MAKE, "uninstall", f"DESTDIR={stage}")
    assert not files_in(stage) and not (stage / "opt/top" / DOCS).exists()
    shutil.rmtree(source)
    check_layout(kept, "/opt/top")
    perftop.path = kept / "bin/perftop"
    check_records_and_reports(perftop, dozer)


def test_clone(perftop, directory, dozer):
    source, prefix = directory / "clone", directory / "prefix"
    run("git", "clone", CHECKOUT.as_uri(), source)
    for argv in (["autoreconf", "-i"], ["./configure", f"--prefix={prefix}"], [*MAKE, "install"]):
        run(*argv, cwd=source)
    assert run("git", "status", "--porcelain", cwd=source) == ""
    shutil.rmtree(source)
    assert files_in(prefix) == INSTALLED
    check_layout(prefix, prefix)
    perftop.path = prefix / "bin/perftop"
    check_records_and_reports(perftop, dozer)


def test_debian_package(perftop, directory, dozer):
    package = run(CHECKOUT / "scripts/build-deb", directory / "packages").strip()
    run("lintian", "--fail-on", "error,warning", *directory.glob("packages/*.changes"))
    run("apt-get", "install", "--simulate", package)
    # With no maintainer script, and no unit where systemd looks, it can start nothing.
    run("dpkg-deb", "--control", package, directory / "control")
    assert files_in(directory / "control") == {"control", "md5sums"}

    root = directory / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={root}", f"--log={directory}/log", "--force-depends", "--install", package)
    assert {file.removesuffix(".gz") for file in files_in(root / "usr")} == INSTALLED | {
        f"{DOCS}/changelog", f"{DOCS}/copyright"}
    assert {entry.name for entry in root.iterdir()} == {"usr", "var"}
    check_layout(root / "usr", "/usr")
    perftop.path = root / "usr/bin/perftop"
    check_records_and_reports(perftop, dozer)


@pytest.fixture(scope="module")
def static():
    require_root()
    return Path(run(CHECKOUT / "scripts/build-static", BUILD / "static").strip())


@pytest.fixture
def bare(perftop, directory, static, dozer):
    """The root that perftop then starts in: only itself, dozer, /proc, /sys and /dev."""
    root = directory / "root"
    for name in ("proc", "sys", "dev"):
        (root / name).mkdir(parents=True)
    for program in (static, dozer):
        shutil.copy(program, root)
    perftop.path = directory / "enter"
    # The mounts are in a namespace of perftop's own, where the removal of the root cannot reach.
    perftop.path.write_text(f"""#!/bin/sh
        exec unshare --mount --propagation private sh -ec '
            for name in proc sys dev; do mount --rbind /$name {root}/$name; done
            exec chroot {root} /perftop "$@"' - "$@"
        """)
    perftop.path.chmod(0o755)
    return root


def test_static_records_and_reports(perftop, bare):
    check_records_and_reports(perftop, "/dozer")


def test_static_samples_and_measures_regions(perftop, bare):
    total = perftop.total("-F", 99, "--region", "/dozer:doze", "--", "/dozer", 100)
    assert [region["count"] for region in total["regions"]] == [1]


@pytest.mark.parametrize("name, colour", [("tmux-256color", True), ("xterm-kitty", False)])
def test_static_draws(bare, terminal, workload, name, colour):
    idler = workload("idler")
    terminal.start("-d", 0.1, "-p", idler.pid, env={"TERM": name, "LC_ALL": "C.UTF-8"})
    assert terminal.wait_for(rf"{idler.pid} +0 .*idler ", "q quit").isascii()
    drawn = terminal.tmux("capture-pane", "-p", "-e")
    assert bool(re.search(r"\[[34]([0-7]|8;5;\d+)m", drawn)) == colour
    terminal.press("?")
    terminal.wait_for("move down")
    terminal.press("q", "q")
    assert terminal.wait_for_exit() == 0


def test_static_reads_users_from_the_file_alone(perftop, bare, workload):
    idler = workload("idler", user=NOBODY)

    def owner(user):
        total = perftop.total("-n", 1, "-d", 0.05, "-p", idler.pid, "-u", user)
        return results.find_process(total, pid=idler.pid)["user"]

    assert owner(NOBODY) == str(NOBODY)
    assert "/etc/passwd" in perftop.run("-u", "nobody", status=1).stderr
    (bare / "etc").mkdir()
    (bare / "etc/passwd").write_text(f"+::{NOBODY}::::\nweb:x:{NOBODY}:1::/:/bin/sh\n")
    assert owner("web") == owner(NOBODY) == "web"


def test_static_knows_vendor_events(perftop, bare):
    pmu, event = {"x86_64": ("skl", "br_misp_retired.conditional"),
                  "aarch64": ("arm_ac57", "branch_mispred")}[os.uname().machine]
    refusal = perftop.run("-e", event[:-1], env={"LIBPFM_FORCE_PMU": pmu}, status=2).stderr
    assert f"did you mean {event}" in refusal


@pytest.mark.parametrize("charset", ["UTF-8", "ISO-8859-1"])
def test_static_loads_no_library(perftop, terminal, directory, static, charset):
    run("localedef", "-i", "C", "-f", charset, directory / "made")
    perftop.path = static
    terminal.start("-d", 0.1, env={"LOCPATH": directory, "LC_ALL": "made"})
    assert terminal.wait_for("running", " root ").isascii() == (charset != "UTF-8")
    assert not re.search(r"r-xp .*\.so", Path(f"/proc/{terminal.pid()}/maps").read_text())
