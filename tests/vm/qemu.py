# SPDX-License-Identifier: GPL-2.0-or-later
"""Boots a guest for one command. Its disk is thrown away afterwards, and it has no network."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import debian
from guests import Guest, GuestError

# The others stay offline, and cost nothing, until a test wants them.
ONLINE_CPUS = 2
MEMORY = "2G"
KERNEL_ARGUMENTS = ("panic=-1 oops=panic loglevel=5 mitigations=off cgroup_no_v1=all"
                    f" softlockup_panic=1 maxcpus={ONLINE_CPUS}")
CONSOLE_TAIL_LINES = 40

# Where the guest has the checkout's tests and the build.
INSIDE = Path("/perftop")
ENVIRONMENT = {
    "PATH": f"{INSIDE}/build:{INSIDE}/build/tests/workloads:/usr/sbin:/usr/bin:/sbin:/bin:/applets",
    "HOME": "/root",
    "LANG": "C.UTF-8",
    "PERFTOP_BUILD": f"{INSIDE}/build",
    "PERFTOP_GUEST": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def copy_payload(build: Path, destination: Path) -> None:
    for name in ("tests/live", "tests/fixtures"):
        if (debian.CHECKOUT / name).exists():
            shutil.copytree(debian.CHECKOUT / name, destination / name,
                            ignore=shutil.ignore_patterns("__pycache__"))
    for file in (build / "perftop", build / "tests/switches/perftop",
                 *build.glob("tests/workloads/**/*")):
        if file.is_file() and os.access(file, os.X_OK):
            copy = destination / "build" / file.relative_to(build)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


def make_initramfs(guest: Guest, build: Path, command: list[str], scratch: Path) -> Path:
    """It holds whatever differs between runs, so that the disk can stay in the cache."""
    tree = scratch / "initramfs"
    shutil.copytree(debian.kernel(guest) / "modules", tree / "modules")
    shutil.copy(debian.root(guest.architecture) / "tree/bin/busybox", tree)
    shutil.copy(Path(__file__).with_name("init"), tree)

    payload = tree / "payload" / INSIDE.name
    copy_payload(build, payload)
    shutil.copytree(debian.kernel(guest) / "test-modules", payload / "modules")
    if (btf := debian.kernel(guest) / "btf").exists():
        (tree / "payload/boot").mkdir()
        shutil.copy(btf, tree / "payload/boot/vmlinux.btf")
    environment = {**ENVIRONMENT, "PERFTOP_GUEST_NAME": guest.name, "CI": os.environ.get("CI", "")}
    settings = [f"{name}={value}" for name, value in environment.items()]
    (payload / "command").write_text(
        f"cd {INSIDE} && exec /usr/bin/env -i {shlex.join(settings + command)}\n")

    names = b"\0".join(bytes(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    archive = scratch / "initramfs.cpio"
    subprocess.run(["cpio", "--quiet", "-0", "-o", "-H", "newc", "-R", "0:0", "-O", archive],
                   input=names + b"\0", cwd=tree, check=True)
    return archive


@contextmanager
def relay(descriptor: int) -> Iterator[int]:
    """A pipe to one of our descriptors: QEMU opens its outputs by name, which a socket refuses."""
    reader, writer = os.pipe()

    def copy() -> None:
        with (open(reader, "rb", buffering=0) as source,
              open(descriptor, "wb", closefd=False) as sink):
            while data := source.read(1 << 16):
                sink.write(data)
                sink.flush()

    thread = threading.Thread(target=copy)
    thread.start()
    try:
        yield writer
    finally:
        os.close(writer)
        thread.join()


def option_value(path: Path | str) -> str:
    return str(path).replace(",", ",,")


def command_line(guest: Guest, initramfs: Path, console: Path, ports: dict[str, str]) -> list[str]:
    architecture = guest.architecture
    disk = debian.root(architecture) / "disk"
    line = [
        *architecture.qemu.split(), *guest.emulation.split(),
        "-smp", str(guest.possible_cpus), "-m", MEMORY,
        "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot",
        "-kernel", str(debian.kernel(guest) / "vmlinuz"), "-initrd", str(initramfs),
        "-append", f"{architecture.kernel_arguments} {KERNEL_ARGUMENTS}",
        "-drive", f"file={option_value(disk)},format=raw,if=virtio,snapshot=on",
        "-serial", f"file:{console}", "-device", "virtio-serial-pci",
    ]
    for name, path in ports.items():
        line += ["-chardev", f"file,id={name},path={option_value(path)}",
                 "-device", f"virtserialport,chardev={name},name={name}"]
    return line


def failure(what: str, console: Path) -> GuestError:
    tail = console.read_text(errors="replace").splitlines()[-CONSOLE_TAIL_LINES:]
    return GuestError("\n".join([f"{what}. The end of {console}:", *tail]))


def run(guest: Guest, build: Path, command: list[str], timeout_s: float) -> tuple[int, str]:
    """Passes the command's output and error on as they come.

    Returns its exit status, and what it wrote to /dev/findings.
    """
    console = build / f"console-{guest.name}.log"
    console.write_text("")
    with (tempfile.TemporaryDirectory(prefix="perftop-vm-") as scratch,
          relay(sys.stdout.fileno()) as output, relay(sys.stderr.fileno()) as error):
        status_file, findings_file = Path(scratch, "status"), Path(scratch, "findings")
        ports = {"output": f"/dev/fd/{output}", "error": f"/dev/fd/{error}",
                 "status": str(status_file), "findings": str(findings_file)}
        initramfs = make_initramfs(guest, build, command, Path(scratch))
        try:
            qemu = subprocess.run(command_line(guest, initramfs, console, ports), timeout=timeout_s,
                                  stdin=subprocess.DEVNULL, pass_fds=(output, error))
        except subprocess.TimeoutExpired:
            raise failure(f"no result after {timeout_s:g} s; see --timeout", console) from None
        if qemu.returncode:
            raise GuestError(f"QEMU failed with status {qemu.returncode}")
        status, findings = status_file.read_text(), findings_file.read_text()
    if not status:
        raise failure("it stopped before the command had ended", console)
    if re.search(r"\] (BUG: |WARNING: CPU)", console.read_text(errors="replace")):
        raise failure("its kernel reported a bug", console)
    return int(status), findings
