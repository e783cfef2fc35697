"""Run one channel through the contract, against its fake. `cargo test` does so for each that is built."""

from __future__ import annotations

import argparse
import contextlib
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

from common.harness import binary, expect

from . import contract, particular
from .bridge import Bridge
from .discord import Discord
from .feishu import Feishu
from .matrix import Matrix
from .service import SECRET, Service
from .stage import Stage
from .telegram import Telegram

SERVICES = {"telegram": Telegram, "matrix": Matrix, "discord": Discord, "feishu": Feishu, "bridges": Bridge}


def passes(kind: type[Service], case: contract.Case) -> bool:
    with contextlib.ExitStack() as stack:
        stage = Stage(stack, stack.enter_context(kind()))
        (stage.home.root / "serve.log").touch()
        try:
            case(stage)
            expect(not stage.service.misuses, f"the service was misused: {stage.service.misuses}")
            expect(SECRET not in stage.log(), "the secret is in the log")
        except Exception:  # noqa: BLE001 (one broken case must not hide the others)
            seen = [post.text[:100] for post in stage.service.posts[-5:]]
            evidence = f"{traceback.format_exc(-2)[-2500:]}last posts: {seen}\nlog: {stage.log()[-1500:]}"
            print(f"FAIL {case.__name__}\n{evidence}", flush=True)
            return False
    print(f"ok   {case.__name__}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m channels", description=__doc__)
    parser.add_argument("channel", choices=SERVICES)
    parser.add_argument("only", nargs="?", default="", help="a part of the names of the cases to run")
    options = parser.parse_args()
    kind = SERVICES[options.channel]
    cases = [
        case for case in contract.CASES + particular.CASES.get(kind, []) if options.only in case.__name__
    ]
    if not cases:
        parser.error(f"no case has {options.only} in its name")
    binary()
    # Most of a case's time is a pause that the bot makes.
    with ThreadPoolExecutor(4) as pool:
        return 0 if all(list(pool.map(passes, [kind] * len(cases), cases))) else 1


if __name__ == "__main__":
    sys.exit(main())
