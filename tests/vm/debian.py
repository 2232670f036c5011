# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest's kernel and root file system, made of Debian's packages and kept in a cache.

apt reads the host's sources but has a state directory of its own, and packages are only unpacked,
so the host's apt and dpkg are left as they were.
"""

import fcntl
import hashlib
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from guests import WITHOUT_BTF, Architecture, Guest, GuestError

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "perftop"

# What it takes to reach the disk and the output ports, unless the kernel has it built in.
BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "crc32c_generic", "ext4")
# What tests load for themselves, unless the kernel has it built in.
TEST_MODULES = ("loop", "fuse", "nfsv3")
DISK_SIZE = "2G"
SMALL_KERNEL = Path(__file__).resolve().with_name("small-kernel.config")


def sources_of(suite: str, directory: Path) -> str:
    """Settings for one release of Debian, from the mirrors that the host has its own from."""
    lines = []
    for label, name in ("Debian", suite), ("Debian-Security", f"{suite}-security"):
        mirrors = subprocess.run(["apt-get", "indextargets", "--format", "$(REPO_URI)",
                                  f"Label: {label}"],
                                 capture_output=True, text=True, check=True).stdout.split()
        lines += [f"deb {mirror} {name} main\n" for mirror in mirrors[:1]]
    if not lines:
        raise GuestError("apt knows no source of Debian; add one, and run apt-get update")
    (directory / "sources.list").write_text("".join(lines))
    return f'Dir::Etc::SourceList "{directory}/sources.list"; Dir::Etc::SourceParts "/dev/null";'


class Apt:
    def __init__(self, architecture: Architecture, directory: Path, suite: str = "") -> None:
        self._archives = directory / "archives"
        self._config = directory / "apt.conf"
        for name in ("lists", "archives"):
            (directory / name / "partial").mkdir(parents=True)
        (directory / "status").touch()
        self._config.write_text(f"""
            #clear APT::Architectures;
            #clear APT::Update;
            APT::Architecture "{architecture.debian}";
            APT::Architectures {{ "{architecture.debian}"; }};
            APT::Install-Recommends "false";
            APT::Sandbox::User "root";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Debug::NoLocking "true";
            Dir::Cache "{directory}";
            Dir::State "{directory}";
            Dir::State::status "{directory}/status";
            """ + (sources_of(suite, directory) if suite else ""))
        # One source that is out of reach need not hold any of our packages.
        self._update = subprocess.run(["apt-get", "-c", self._config, "-qq", "update"],
                                      capture_output=True, text=True)

    def _run(self, program: str, *arguments: str) -> str:
        result = subprocess.run([program, "-c", str(self._config), *arguments],
                                cwd=self._archives, capture_output=True, text=True)
        if result.returncode:
            raise GuestError(f"{program} failed:\n{self._update.stderr}{result.stderr}")
        return result.stdout

    def newest(self, pattern: str) -> str:
        """Of the packages whose names match, the one with the highest numbers in its name."""
        names = [name for name in self._run("apt-cache", "pkgnames").split()
                 if re.fullmatch(pattern, name)]
        if not names:
            raise GuestError(f"apt's sources have no package like {pattern}; "
                             f"they must include Debian and its security updates\n"
                             f"{self._update.stderr}")
        return max(names, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])

    def unpack(self, packages: list[str], tree: Path, *, dependencies: bool) -> None:
        verb = ["install", "--download-only"] if dependencies else ["download"]
        self._run("apt-get", "-qq", *verb, *packages)
        for archive in sorted(self._archives.glob("*.deb")):
            subprocess.run(["dpkg-deb", "-x", archive, tree], check=True)


def cached(name: str, recipe: str, make: Callable[[Path, Path], None]) -> Path:
    """The directory that make(directory, scratch) fills, once for each name and recipe."""
    entry = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            print(f"Fetching {name} into {CACHE}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                result = Path(scratch, "result")
                result.mkdir()
                make(result, Path(scratch))
                result.rename(entry)
    return entry


def modules_in_load_order(tree: Path, wanted: tuple[str, ...]) -> dict[str, bytes]:
    files = {file.name.split(".")[0].replace("-", "_"): file for file in tree.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in ordered or name not in files:
            return
        code = files[name].read_bytes()
        if files[name].suffix == ".xz":
            code = lzma.decompress(code)
        for needs in re.findall(rb"\0depends=([\w,-]+)", code):
            for other in needs.decode().replace("-", "_").split(","):
                add(other)
        ordered[name] = code

    for name in wanted:
        add(name)
    return ordered


def build_without_btf(guest: Guest, result: Path, scratch: Path) -> None:
    subprocess.run([CHECKOUT / "scripts/install-packages", "kernel"], check=True)
    name = f"linux-source-{guest.series}"
    Apt(guest.architecture, scratch, guest.suite).unpack([name], scratch / "tree",
                                                         dependencies=False)
    subprocess.run(["tar", "xf", scratch / f"tree/usr/src/{name}.tar.xz"], cwd=scratch, check=True)
    make = ["make", "-s", f"-j{os.cpu_count()}", "-C", str(scratch / name)]
    subprocess.run([*make, f"KCONFIG_ALLCONFIG={SMALL_KERNEL}", "allnoconfig"], check=True)
    subprocess.run([*make, "bzImage"], stdout=sys.stderr, check=True)
    shutil.copy(scratch / name / "arch/x86/boot/bzImage", result / "vmlinuz")
    subprocess.run(["pahole", f"--btf_encode_detached={result}/btf", scratch / name / "vmlinux"],
                   check=True)
    for folder in "modules", *(f"test-modules/{module}" for module in TEST_MODULES):
        (result / folder).mkdir(parents=True)


def kernel(guest: Guest) -> Path:
    """A directory with `vmlinuz` and `modules/`, whose files sort in the order of loading.

    `test-modules/NAME/` is the same for each of TEST_MODULES. A kernel without BTF has `btf`.
    """
    if guest.flavour == WITHOUT_BTF:
        return cached(f"linux-{guest.kernel_name}", SMALL_KERNEL.read_text(),
                      lambda result, scratch: build_without_btf(guest, result, scratch))

    def make(result: Path, scratch: Path) -> None:
        apt = Apt(guest.architecture, scratch, guest.suite)
        package = apt.newest(rf"linux-image-{re.escape(guest.series)}\.\d[^ ]*"
                             rf"-{guest.flavour}-{guest.architecture.debian}")
        tree = scratch / "tree"
        apt.unpack([package], tree, dependencies=False)
        shutil.copy(next(tree.glob("boot/vmlinuz-*")), result / "vmlinuz")
        folders: dict[str, tuple[str, ...]] = {"modules": BOOT_MODULES}
        folders |= {f"test-modules/{name}": (name,) for name in TEST_MODULES}
        for folder, wanted in folders.items():
            (result / folder).mkdir(parents=True)
            for index, (name, code) in enumerate(modules_in_load_order(tree, wanted).items()):
                (result / folder / f"{index:02}-{name}.ko").write_bytes(code)

    return cached(f"linux-{guest.kernel_name}", " ".join(BOOT_MODULES + TEST_MODULES), make)


def package_group(group: str) -> list[str]:
    rows = (line.split() for line in (CHECKOUT / "scripts/packages").read_text().splitlines())
    return [package for row in rows if row[:1] == [group] for package in row[1:]]


def configure(tree: Path) -> None:
    """Does the little that the packages' own scripts would have, and that tests need."""
    for link in tree.rglob("*"):
        # The cross-compiler would follow an absolute link out to the host.
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(tree / target.relative_to("/"), link.parent))
    for directory in ("dev", "proc", "sys", "run", "root", "tmp", "var/tmp"):
        (tree / directory).mkdir(parents=True, exist_ok=True)
    for directory in ("tmp", "var/tmp"):
        (tree / directory).chmod(0o1777)
    for name in ("passwd", "group"):
        shutil.copy(tree / f"usr/share/base-passwd/{name}.master", tree / "etc" / name)
    # Compiling pytest under emulation would take most of a minute at every boot.
    subprocess.run([sys.executable, "-m", "compileall", "-qq", "-j0", "-s", tree, "-p", "/",
                    *tree.glob("usr/lib/python3*")], check=True)


def root(architecture: Architecture) -> Path:
    """A directory with `disk`, an ext4 image, and `tree/`, the same files as a sysroot."""
    libraries = [package for package in package_group("build") if package.endswith("-dev")]
    packages = sorted({*package_group("inside"), *libraries})

    def make(result: Path, scratch: Path) -> None:
        Apt(architecture, scratch).unpack(packages, result / "tree", dependencies=True)
        configure(result / "tree")
        subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-d", result / "tree",
                        result / "disk", DISK_SIZE], check=True, stdout=subprocess.DEVNULL)

    return cached(f"root-{architecture.debian}", " ".join(packages), make)
