"""Use the web page in headless Chromium, against the real server and a scripted model.

The browser reaches the server through a proxy that adds a path prefix and can cut connections.
"""

from __future__ import annotations

import argparse
import contextlib
import signal
import sys
import time
from pathlib import Path
from typing import Callable

from common.harness import Failed, expect

from . import access, console, conversation, intent, record, screenshots, text, two_tabs
from .browser import Browser
from .stage import CHECKS, Page, browser_folder

# Importing them has listed their checks.
MODULES = (access, console, conversation, intent, record, text, two_tabs)


def passes(browser: Browser, one: Callable[[Page], None], seed: int) -> bool:
    name, started = one.__name__.replace("_", " "), time.monotonic()
    with contextlib.ExitStack() as stack:
        page = Page(stack, browser, seed)
        try:
            page.sign_in()
            one(page)
            expect(not page.complaints(), f"the browser reported {page.complaints()}")
            expect(not page.proxy.trapped, f"the page asked for {page.proxy.trapped}")
        except Failed as failure:
            shown = page.tab.js("document.body.innerText")
            print(f"FAILED page: {name}: {failure}\n  the page says: {shown!r:.600}\n  {page.complaints()}")
            return False
    print(f"ok     page: {name} ({time.monotonic() - started:.0f} s)", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="run only the checks with this in their name")
    parser.add_argument("--seed", type=int, default=1, help="for the check that does random things")
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help="take screenshots instead")
    arguments = parser.parse_args()
    chosen = [one for one in CHECKS if any(part in one.__name__ for part in arguments.only)]
    if not chosen:
        parser.error(f"no such check; there are {', '.join(one.__name__ for one in CHECKS)}")
    # Unwinding is what stops the server and the browser, which have process groups of their own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with browser_folder() as folder, Browser(Path(folder)) as browser:
        if arguments.screenshots:
            with contextlib.ExitStack() as stack:
                screenshots.take(Page(stack, browser, arguments.seed), arguments.screenshots)
            return 0
        failed = [one for one in chosen if not passes(browser, one, arguments.seed)]
    print(f"page: {len(chosen) - len(failed)} of {len(chosen)} checks passed")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failed as failure:
        sys.exit(f"FAILED page: {failure}")
