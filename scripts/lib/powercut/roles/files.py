"""The workspace: a file that is saved on the page, and files that runs change and `/undo` puts back."""

from __future__ import annotations

import random
from collections.abc import Iterator
from pathlib import Path

from chaos.provider import tag_of

from ..model import NEW_TEXT, OLD_TEXT, file_for
from ..trial import Breach, Trial
from ..world import World
from .messages import follow, send

PAGE_FILE = "/v1/agents/main/files/plans/garden.md"
SESSION = "undo"
ERASING = "agent:tidy:erasing"
CHANGED = {"create": NEW_TEXT, "append": OLD_TEXT + NEW_TEXT, "edit": OLD_TEXT.replace("old\n", NEW_TEXT)}


def furnish(workspace: Path) -> None:
    """A file for each message that the session may get."""
    workspace.mkdir(mode=0o700)
    for number in range(1, 2 * len(CHANGED)):
        (workspace / file_for("edit", tag_of(SESSION, number))).write_text(OLD_TEXT)
    workspace.with_name("workspace-tidy").mkdir(mode=0o700)
    for number in range(1, 5):
        tag = tag_of("erasing", number)
        erased_by(workspace, tag).write_text(tag + OLD_TEXT)


def erased_by(workspace: Path, tag: str) -> Path:
    return workspace.with_name("workspace-tidy") / file_for("erase", tag)


def erase_and_undo(world: World, dice: random.Random) -> None:
    for words in ("erase", "erase", "/undo"):
        follow(world, send(world, ERASING, words, dice))


def commands_can_be_undone(trial: Trial) -> Iterator[Breach]:
    """A command does not sync, so a cut may bring its file back by itself."""
    messages = trial.messages(ERASING)
    for message in messages[:2]:
        tag, report = message.subject, "it was undone before"
        path = erased_by(trial.stage.home.workspace, tag)
        is_undone = len(messages) == 3 and message is messages[1]
        if not path.exists() and not is_undone:
            report = trial.run(ERASING, f"/undo {trial.run_ids[tag]}")["text"]
        if text_in(path) != tag + OLD_TEXT:
            yield Breach("a command can be undone", f"{path.name}: {report}")


def edit_on_the_page(world: World, dice: random.Random) -> None:
    for number in range(3):
        text = f"Version {number}\n" * dice.randint(1, 150)
        body = {"text": text, "version": world.look(PAGE_FILE).get("version")}
        world.ask(world.note("page", "", text), f"PUT {PAGE_FILE}", body, once=True)


def change_and_undo(world: World, dice: random.Random) -> None:
    """The first change stays, so that an `/undo` that goes too far shows."""
    for at, verb in enumerate(dice.sample(list(CHANGED), len(CHANGED))):
        change = send(world, SESSION, verb, dice)
        if [tool["status"] for tool in follow(world, change)["tools"]] == ["ok"] and at:
            follow(world, send(world, SESSION, "/undo", dice))


def page_file_is_whole(trial: Trial) -> Iterator[Breach]:
    text = trial.ask(f"GET {PAGE_FILE}", may_miss=True).get("text")
    if text not in trial.possible("page", ""):
        yield Breach("a saved file lasts, and is whole", f"it holds {text!r:.100}")


def changes_can_be_undone(trial: Trial) -> Iterator[Breach]:
    messages = trial.messages(SESSION)
    verbs = [message.value["message"].split()[0] for message in messages]
    for message, verb, next_verb in zip(messages, verbs, [*verbs[1:], ""]):
        if verb not in CHANGED:
            continue
        tag, original = message.subject, None if verb == "create" else OLD_TEXT
        path = trial.stage.home.workspace / file_for(verb, tag)
        text = text_in(path)
        if next_verb == "/undo":
            if text != original:
                yield Breach("an undo lasts", f"{path.name} holds {text!r:.60}")
            continue
        calls = [item for item in trial.record(SESSION, "result") if tag in item["summary"]]
        is_done = any(not call["isError"] for call in calls)
        if text != CHANGED[verb] and (is_done or text != original):
            # An addition whose outcome is unknown can be torn. What was there before it is safe.
            if is_done or verb != "append" or not (text or "").startswith(OLD_TEXT):
                yield Breach("a run's change lasts, and is whole", f"{path.name} holds {text!r:.60}")
            continue
        if text != original:
            report = trial.run(SESSION, f"/undo {trial.run_ids[tag]}")["text"]
            if text_in(path) != original:
                yield Breach("a change can be undone", f"{path.name}: {report}")


def text_in(path: Path) -> str | None:
    return path.read_text() if path.exists() else None
