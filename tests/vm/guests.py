# SPDX-License-Identifier: GPL-2.0-or-later
"""The table of guests. Another kernel is one more line of GUESTS."""

from dataclasses import dataclass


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
    timeout_s: int

    @property
    def name(self) -> str:
        return f"{self.series}-{self.architecture.debian}"


# A busy host makes the kernel distrust the TSC, and the clock that replaces it is far slower.
AMD64 = Architecture("amd64", "x86_64-linux-gnu",
                     "qemu-system-x86_64 -machine q35 -accel tcg,thread=multi",
                     "console=ttyS0 tsc=reliable no_timer_check")

# With -icount the PMU counts cycles and instructions, and one instruction takes one nanosecond.
ARM64 = Architecture("arm64", "aarch64-linux-gnu",
                     "qemu-system-aarch64 -machine virt -cpu cortex-a57 -accel tcg"
                     " -icount shift=0,sleep=off",
                     "console=ttyAMA0")

GUESTS = {guest.name: guest for guest in (
    Guest("6.1", AMD64, timeout_s=600),
    Guest("6.12", AMD64, timeout_s=600),
    Guest("6.1", ARM64, timeout_s=3600),
)}
