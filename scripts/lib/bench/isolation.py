"""A network namespace that has only loopback."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import NoReturn

from common.harness import Failed

ISOLATED = "PEACRAB_BENCH_ISOLATED"


def is_isolated() -> bool:
    return ISOLATED in os.environ


def isolate() -> NoReturn:
    """Start this command again in a new namespace."""
    os.environ[ISOLATED] = "1"
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    command = [*unshare, "sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "sh"]
    if subprocess.run(["env", *command, "true"], timeout=30, check=False).returncode:
        raise Failed("cannot make a network namespace. Install util-linux and iproute2, and try as root")
    os.execvp(command[0], [*command, sys.executable, "-m", "bench", *sys.argv[1:]])
