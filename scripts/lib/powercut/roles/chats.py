"""Chats: what is written to the bot is answered, and what is to be delivered arrives."""

from __future__ import annotations

import base64
import itertools
import json
import random
from collections.abc import Iterator

from chaos.provider import ANSWERED

from ..model import LECTURE_PARTS
from ..services import Rewindable
from ..stage import READER, WEBHOOK_SECRET
from ..trial import Breach, Trial
from ..world import World

SENT_FILE = b"a line of a report\n" * 80


def write_on(world: World, service: Rewindable, dice: random.Random) -> None:
    for verbs in dice.sample([["Answer", "Answer"], ["lecture"], ["Answer"]], 3):
        for verb in verbs:
            tag = world.tag(service.name)
            # The service has it from the very moment that is noted.
            with service.changed:
                service.write("ann", f"{verb} {tag}")
                world.note("written", tag, (service, verb)).asked = service.snapshots[-1].moment
        world.await_post(service, "ann", f"re:{tag}")


def write_on_telegram(world: World, dice: random.Random) -> None:
    write_on(world, world.stage.telegram, dice)


def write_on_matrix(world: World, dice: random.Random) -> None:
    matrix = world.stage.matrix
    # What was said before a bot's first start is not for it.
    world.wait_for("the bot's rooms", lambda: matrix.beats and {"ann", "bob"} <= set(matrix.rooms.values()))
    write_on(world, matrix, dice)


def send_and_call(world: World, dice: random.Random) -> None:
    for is_webhook in dice.sample([False, True], 2):
        tag = world.tag("webhook" if is_webhook else "send")
        if is_webhook:
            headers = {"Authorization": f"Bearer {WEBHOOK_SECRET}", "Idempotency-Key": tag}
            world.ask(world.note("delivery", tag), "POST /v1/webhooks/alarm", {"alarm": tag}, headers=headers)
        else:
            file = {"name": "report.txt", "data": base64.b64encode(SENT_FILE).decode()}
            body = {"to": READER, "text": f"A report re:{tag}", "file": file}
            world.ask(world.note("delivery", tag, SENT_FILE), "POST /v1/send", body, once=True)


def all_arrives(trial: Trial) -> Iterator[Breach]:
    for service in trial.stage.services:
        written = [deed for deed in trial.deeds("written") if deed.value[0] is service]
        texts = list(dict.fromkeys(service.texts("ann")))
        answered = [tag for text in texts for tag in ANSWERED.findall(text)[-1:]]
        if answered != [deed.subject for deed in written]:
            detail = f"{[deed.subject for deed in written]} got {[text[:60] for text in texts]}"
            yield Breach(f"a chat is answered once and in order: {service.name}", detail)
        for tag in (deed.subject for deed in written if deed.value[1] == "lecture"):
            if any(f"{tag}/{part}" not in "".join(texts) for part in range(LECTURE_PARTS)):
                yield Breach(f"every part of an answer arrives: {service.name}", f"{tag} lacks one")
    telegram = trial.stage.telegram
    for delivery in trial.deeds("delivery"):
        tag, kind = delivery.subject, delivery.subject.split("-")[1]
        arrived = {text for text in telegram.texts("bob") if tag in ANSWERED.findall(text)[-1:]}
        if len(arrived) > 1 or (delivery.answer and not arrived):
            yield Breach(f"a delivery is made once: {kind}", f"{tag} gave {[text[:60] for text in arrived]}")
        if arrived and tag not in json.dumps(trial.record(READER, "delivery", "aside")):
            yield Breach(f"a delivery is in its conversation: {kind}", f"{tag} is not")
        if (
            arrived
            and delivery.value
            and ("report.txt", delivery.value) not in (p.file for p in telegram.posts)
        ):
            yield Breach("a file that is sent arrives whole", f"that of {tag} did not")


def little_repeats(trial: Trial) -> Iterator[Breach]:
    """Each death may repeat the one part that was being sent, where the service cannot drop a repeat."""
    for service in trial.stage.services:
        yield from (Breach("a service is used as it allows", misuse) for misuse in service.misuses)
        # Not eve, who gets only a notice: that is given again whenever her message comes again.
        for user in ("ann", "bob"):
            posts = [post.file or post.text for post in service.posts if post.chat == user]
            allowed = 0 if service.has_idempotent_sends else trial.deaths
            in_a_row = len(posts) - len(list(itertools.groupby(posts)))
            if len(posts) - len(set(posts)) > min(allowed, in_a_row):
                detail = f"{user} got {[str(post)[:40] for post in posts]}"
                yield Breach(f"a death repeats at most the last part: {service.name}", detail)
