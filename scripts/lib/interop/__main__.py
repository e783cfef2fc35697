"""Check peacrab against real outside programs.

With no name, every check runs. `models` names those that run a model, and `others` the rest
but `whisper`, which needs espeak-ng and ffmpeg. `mail` and `recipes` need root, Dovecot and Postfix.
The programs are installed into the cache on first use, which needs
Python 3.10, Node.js 20 with npm, micromamba (or mamba or conda), and about 4.5 GB of disk.
"""

from __future__ import annotations

import argparse
import signal
import subprocess
import sys
import time
import traceback
from typing import Callable

from common.harness import Failed, binary, expect, stop_process

from . import (
    check_calendar,
    check_chat_clients,
    check_feeds,
    check_mail,
    check_matrix,
    check_mcp,
    check_models,
    check_network,
    check_ntfy,
    check_openai,
    check_openapi,
    check_openclaw,
    check_pi,
    check_quickstart,
    check_recipes,
    check_whisper,
)


def page() -> str:
    """The web page in headless Chromium."""
    command = [sys.executable, "-m", "interop.page"]
    process = subprocess.Popen(command, start_new_session=True)
    try:
        expect(
            process.wait(900) == 0, f"the page's checks ended with {process.returncode}; see its output above"
        )
    finally:
        stop_process(process, signal.SIGINT)
    return "see above"


# A check raises if it fails, and otherwise returns what it saw.
CHECKS: dict[str, Callable[[], str]] = {
    "quickstart": check_quickstart.quickstart,
    "chat": check_models.chat,
    "tool-call": check_models.tool_call,
    "anthropic": check_models.anthropic,
    "responses": check_models.responses,
    "failover": check_models.failover,
    "compaction": check_models.compaction,
    "window": check_models.window,
    "ollama": check_models.ollama,
    "guided": check_models.guided,
    "pi": check_pi.reader,
    "mcp-stdio-legacy": check_mcp.stdio_legacy,
    "mcp-stdio-stateless": check_mcp.stdio_stateless,
    "mcp-http-legacy": check_mcp.http_legacy,
    "mcp-http-stateless": check_mcp.http_stateless,
    "mcp-stdio-old-sdk": check_mcp.stdio_old_sdk,
    "mcp-http-old-sdk": check_mcp.http_old_sdk,
    "openai": check_openai.package,
    "openapi": check_openapi.schemathesis,
    "proxy": check_network.programs,
    "radicale": check_network.radicale,
    "calendar": check_calendar.calendar,
    "mail": check_mail.mail,
    "feeds": check_feeds.feeds,
    "recipes": check_recipes.recipes,
    "whisper": check_whisper.whisper,
    "matrix": check_matrix.synapse,
    "ntfy": check_ntfy.bridge,
    "discord.py": check_chat_clients.discord_py,
    "lark-oapi": check_chat_clients.lark_oapi,
    "openclaw": check_openclaw.current,
    "openclaw-older": check_openclaw.older,
    "page": page,
}


def expand(name: str) -> list[str]:
    """The checks that a name stands for."""
    modules = (check_models.__name__, check_quickstart.__name__)
    models = [own for own, check in CHECKS.items() if check.__module__ in modules]
    groups = {"models": models, "others": [own for own in CHECKS if own not in (*models, "whisper")]}
    return groups.get(name, [name])


def passes(name: str) -> bool:
    started = time.monotonic()
    try:
        passed, seen = True, CHECKS[name]()
    except Failed as failure:
        passed, seen = False, str(failure)
    except Exception:  # noqa: BLE001 (one broken check must not hide the others)
        passed, seen = False, traceback.format_exc()
    print(f"{'ok  ' if passed else 'FAIL'} {name} ({time.monotonic() - started:.0f} s): {seen}", flush=True)
    return passed


def main() -> int:
    listing = "\n".join(f"  {name:21}{check.__doc__}" for name, check in CHECKS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/interop",
        description=__doc__,
        epilog=f"checks:\n{listing}",
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="name", help="a check to run")
    names = [own for name in parser.parse_args().names or CHECKS for own in expand(name)]
    if unknown := [name for name in names if name not in CHECKS]:
        parser.error(f"there is no check {unknown[0]}. Choose from: {', '.join(CHECKS)}")

    # As Ctrl-C does, so that the servers a check has started are stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        binary()
        results = [passes(name) for name in names]
    except (Failed, OSError, subprocess.SubprocessError) as cause:
        print(f"interop: no peacrab binary to check: {cause}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
