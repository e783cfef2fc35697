"""Programs that checks need from the system."""

from __future__ import annotations

import os
import shutil
import struct
import subprocess

from .harness import Failed

PT_INTERP = 3


def system_program(package: str, *other_names: str) -> str:
    """The path of a program, which is installed with apt if it is missing."""
    for name in (package, *other_names):
        if found := shutil.which(name):
            return found
    apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "-n", "apt-get"]
    if shutil.which("apt-get") and shutil.which(apt[0]):
        for step in (["update"], ["install", "-y", "--no-install-recommends", package]):
            subprocess.run([*apt, "-qq", "-o", "DPkg::Lock::Timeout=300", *step], check=False, timeout=900)
    if found := shutil.which(package):
        return found
    raise Failed(f"{package} is not on PATH and apt could not install it; install it and try again")


def needs_loader(elf: bytes) -> bool:
    layout = "<32xQ14xHH" if elf[4] == 2 else "<28xI10xHH"
    table, size, count = struct.unpack_from(layout, elf)
    return any(struct.unpack_from("<I", elf, table + size * n)[0] == PT_INTERP for n in range(count))
