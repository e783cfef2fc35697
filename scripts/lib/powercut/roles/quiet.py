"""What needs the server to itself: notes, which wait until all is idle, and a disk that takes no more."""

from __future__ import annotations

import contextlib
import json
import random
import resource
from collections.abc import Iterator

from ..model import fact_of
from ..trial import Breach, Trial
from ..world import LOST_LINE, World
from .messages import follow, send

NOTING = "agent:noting:noted"
SPARE = "spare"
REFUSED = "Answer msg-refused-000001"


def limit_files(world: World, size: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        resource.prlimit(world.stage.server.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def take_notes_and_fill_the_disk(world: World, dice: random.Random) -> None:
    for session, words in ((SPARE, "run"), (NOTING, "Answer"), (NOTING, "/new")):
        follow(world, send(world, session, words, dice))
    world.wait_for("the notes", lambda: not world.look("/v1/status")["queues"])

    limit_files(world, 0)
    refusal = world.note("refusal", REFUSED)
    body = {"sessionKey": "refused", "message": REFUSED, "respond": "accepted"}
    # A server that was killed meanwhile has no limit, and takes it.
    with contextlib.suppress(*LOST_LINE), world.open("POST /v1/runs", body, {}) as response:
        if (answer := response.read()) and response.status == 507:
            world.hear(refusal, answer, json.loads(answer))
    world.ask(world.note("delete", SPARE), f"DELETE /v1/sessions/{SPARE}", may_miss=True)
    limit_files(world, resource.RLIM_INFINITY)
    for _ in range(2):
        follow(world, send(world, "plain", "Answer", dice))


def notes_are_taken_once(trial: Trial) -> Iterator[Breach]:
    if len(messages := trial.messages(NOTING)) < 2:
        return
    paths = trial.stage.home.path.glob("workspace-noting/memory/*.md")
    notes = "".join(path.read_text() for path in paths)
    if notes.count(f"- {fact_of(messages[0].subject)}\n") != 1:
        yield Breach("notes are taken once, and are whole", f"they are {notes!r:.200}")


def a_full_disk_keeps_its_word(trial: Trial) -> Iterator[Breach]:
    listed = json.dumps(trial.ask("GET /v1/sessions"))
    for kind, session in (("refusal", "refused"), ("delete", SPARE)):
        if any(deed.answer for deed in trial.deeds(kind)) and session in listed:
            yield Breach("what a full disk has refused or deleted stays so", f"{session} is listed")
