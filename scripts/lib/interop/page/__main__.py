"""Use the web page in a headless browser, against the real server and a scripted model.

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

from . import (
    access,
    commonmark,
    console,
    conversation,
    household,
    intent,
    job_form,
    record,
    screenshots,
    states,
    text,
    two_tabs,
)
from .browser import Browser
from .firefox import Firefox, Skipped
from .stage import CHECKS, Page, browser_folder

# Importing them has listed their checks.
MODULES = (access, console, conversation, household, intent, job_form, record, states, text, two_tabs)


def passes(browser: Browser, one: Callable[[Page], None], arguments: argparse.Namespace) -> bool | None:
    """None if it was skipped."""
    name, started = one.__name__.replace("_", " "), time.monotonic()
    with contextlib.ExitStack() as stack:
        page = Page(stack, browser, arguments.seed)
        page.proxy.is_slow = arguments.slow
        try:
            page.sign_in()
            one(page)
            expect(not page.complaints(), f"the browser reported {page.complaints()}")
            expect(not page.proxy.trapped, f"the page asked for {page.proxy.trapped}")
        except Skipped as reason:
            print(f"SKIPPED page: {name}: {reason}", flush=True)
            return None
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
    parser.add_argument("--firefox", action="store_true", help="use Firefox, and not Chromium")
    parser.add_argument("--slow", action="store_true", help="delay each way by 0.2 s, at 200 kB/s")
    parser.add_argument(
        "--commonmark", type=Path, metavar="SPEC", help="try the examples of this spec.txt instead"
    )
    arguments = parser.parse_args()

    def commonmark_examples(page: Page) -> None:
        commonmark.examples(page, arguments.commonmark)

    chosen = [one for one in CHECKS if any(part in one.__name__ for part in arguments.only)]
    if arguments.commonmark:
        chosen = [commonmark_examples]
    if not chosen:
        parser.error(f"no such check; there are {', '.join(one.__name__ for one in CHECKS)}")
    # Unwinding is what stops the server and the browser, which have process groups of their own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with browser_folder() as folder, (Firefox if arguments.firefox else Browser)(Path(folder)) as browser:
        if arguments.screenshots:
            with contextlib.ExitStack() as stack:
                screenshots.take(Page(stack, browser, arguments.seed), arguments.screenshots)
            return 0
        outcomes = [passes(browser, one, arguments) for one in chosen]
    print(f"page: {outcomes.count(True)} of {len(chosen)} checks passed, {outcomes.count(None)} were skipped")
    return 1 if False in outcomes else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failed as failure:
        sys.exit(f"FAILED page: {failure}")
