"""The workload and the promises, by subject.

A part is what one user does, on a thread of its own. After a cut, a resumption is what that user does
on finding the server back, and a check says what they must then see. Checks use the HTTP API, the chats
and the workspace, and know nothing of how the home is stored.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..trial import Breach, Trial
from ..world import World
from . import (
    approvals,
    background,
    chats,
    compaction,
    files,
    jobs,
    messages,
    pairing,
    quiet,
    recurring,
    service,
    sessions,
)

__all__ = ["BUSY", "PROMISED", "QUIET", "Part", "Workload", "furnish"]

Part = Callable[[World, random.Random], None]
Judge = Callable[[Trial], Iterable[Breach]]

PARTS: list[Part] = [
    messages.talk,
    messages.use_tools,
    messages.join_runs,
    messages.cancel,
    sessions.live_and_delete,
    files.edit_on_the_page,
    files.change_and_undo,
    files.erase_and_undo,
    jobs.keep_a_job,
    jobs.set_reminders,
    chats.write_on_telegram,
    chats.write_on_matrix,
    chats.send_and_call,
    pairing.pair_and_remove,
    background.start_background_work,
    approvals.decide,
    compaction.outgrow_the_window,
    recurring.let_jobs_recur,
]
RESUMPTIONS: list[Judge] = [
    messages.send_again,
    pairing.use_the_code,
    approvals.answer_the_rest,
    recurring.ticks_go_on,
]
# Those that start runs come last, so that the others see only what the recovery has done.
CHECKS: list[Judge] = [
    messages.endings_last,
    messages.records_are_whole,
    messages.no_tool_runs_twice,
    messages.event_numbers_rise,
    sessions.are_as_promised,
    sessions.no_copy_stays,
    files.page_file_is_whole,
    jobs.job_is_as_promised,
    chats.all_arrives,
    chats.little_repeats,
    pairing.people_are_as_promised,
    background.each_is_reported_once,
    approvals.only_the_approved_run,
    compaction.summaries_last,
    recurring.each_time_fires_once,
    files.changes_can_be_undone,
    files.commands_can_be_undone,
    compaction.nothing_is_forgotten,
    service.goes_on,
]


class Workload(NamedTuple):
    parts: list[Part]
    resumptions: list[Judge]
    checks: list[Judge]
    # About how many it has.
    deeds: int


BUSY = Workload(PARTS, RESUMPTIONS, CHECKS, 160)
QUIET = Workload(
    [quiet.take_notes_and_fill_the_disk],
    [messages.send_again],
    [
        messages.endings_last,
        messages.records_are_whole,
        quiet.notes_are_taken_once,
        quiet.a_full_disk_keeps_its_word,
        service.goes_on,
    ],
    24,
)
# A workload without one of these has not tried what the checks are about.
PROMISED = (
    "message",
    "ending",
    "tool start",
    "post",
    "delivery",
    "title",
    "delete",
    "page",
    "job",
    "code",
    "approval",
    "compaction",
    "recurring job",
)


def furnish(world: World) -> None:
    """What the home holds before the first start."""
    files.furnish(world.stage.home.workspace)
    recurring.file_daily_jobs(world, world.stage.home.path)
