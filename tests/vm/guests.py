# SPDX-License-Identifier: GPL-2.0-or-later
"""The table of guests. Another kernel is one more line of GUESTS."""

from dataclasses import dataclass

IN_PARALLEL = "-accel tcg,thread=multi"
# x86 patches its code by way of a breakpoint, and in parallel QEMU 7.2 can go on running one that
# another CPU has removed, above all on a busy host. The kernel then locks up or panics. CPUs that
# take turns in one thread cannot race, but are slower.
IN_TURNS = "-accel tcg,thread=single"
# An instruction takes one nanosecond, and only so does the PMU count them. A second of spinning
# then takes the host many, so the tests that need no PMU have a guest without one.
WITH_PMU = f"-cpu cortex-a57 {IN_TURNS} -icount shift=0,sleep=off"
WITHOUT_PMU = f"-cpu cortex-a57,pmu=off {IN_PARALLEL}"

ALL_BUT_PMU = "(guest or guest_only) and not emulated_pmu"
# Debian has no such kernel, so it is built from Debian's source.
WITHOUT_BTF = "nobtf"


class GuestError(Exception):
    """A guest could not be prepared or run. The message says why."""


@dataclass(frozen=True)
class Architecture:
    debian: str
    triplet: str
    qemu: str
    kernel_arguments: str


@dataclass(frozen=True)
class Guest:
    series: str
    architecture: Architecture
    emulation: str
    marks: str
    possible_cpus: int = 2
    flavour: str = "cloud"  # as in the name of Debian's package, or WITHOUT_BTF
    suffix: str = ""
    timeout_s: int = 3600
    suite: str = "bookworm"  # the release of Debian that has this kernel

    @property
    def kernel_name(self) -> str:
        flavour = "" if self.flavour == "cloud" else f"-{self.flavour}"
        return f"{self.series}{flavour}-{self.architecture.debian}"

    @property
    def name(self) -> str:
        return self.kernel_name + self.suffix


# A busy host makes the kernel distrust the TSC, and the clock that replaces it is far slower.
AMD64 = Architecture("amd64", "x86_64-linux-gnu",
                     "qemu-system-x86_64 -machine q35",
                     "console=ttyS0 tsc=reliable no_timer_check")

ARM64 = Architecture("arm64", "aarch64-linux-gnu",
                     "qemu-system-aarch64 -machine virt",
                     "console=ttyAMA0")

GUESTS = {guest.name: guest for guest in (
    # The everyday one, which spare CPUs would slow.
    Guest("6.1", AMD64, IN_TURNS, ALL_BUT_PMU),
    Guest("6.12", AMD64, IN_TURNS, ALL_BUT_PMU, possible_cpus=16),
    Guest("6.12", AMD64, IN_TURNS, ALL_BUT_PMU, possible_cpus=16, flavour="rt"),
    Guest("6.1", AMD64, IN_TURNS, "raw_hooks", flavour=WITHOUT_BTF),
    Guest("5.10", AMD64, IN_TURNS, "raw_hooks or old_kernel", suite="bullseye"),
    # Its interrupt controller serves no more CPUs.
    Guest("6.1", ARM64, WITHOUT_PMU, ALL_BUT_PMU, possible_cpus=8),
    Guest("6.1", ARM64, WITH_PMU, "emulated_pmu", suffix="-pmu"),
)}
