"""Users who keep writing to the bot, on the fake of each chat service."""

from __future__ import annotations

import random
from dataclasses import dataclass, field

from channels.service import Service

from .provider import ANSWERED, tag_of

WINDOW = 3


@dataclass
class Chat:
    service: Service
    user: str
    tags: list[str] = field(default_factory=list)
    # What the user sees from the bot, and how many of the service's posts have been looked at for it.
    received: list[str] = field(default_factory=list)
    posts_read: int = 0
    # How many of `tags` the bot has answered or gone past, and how many other things it has said since.
    answered: int = 0
    reports: int = 0

    def read(self) -> None:
        posts = self.service.posts[self.posts_read :]
        self.posts_read += len(posts)
        for text in (post.text for post in posts if post.chat == self.user):
            self.received.append(text)
            numbers = [int(tag[-6:]) + 1 for tag in ANSWERED.findall(text)]
            self.answered = max([self.answered, *numbers])
            self.reports = 0 if numbers else self.reports + 1

    def write(self) -> None:
        self.tags.append(tag_of(f"{self.service.name}{self.user}", len(self.tags)))
        self.service.say(self.user, f"Please handle {self.tags[-1]}")

    def keep_busy(self) -> None:
        self.read()
        if len(self.tags) - self.answered - self.reports < WINDOW:
            self.write()

    def is_answered(self) -> bool:
        self.read()
        return self.answered == len(self.tags)


def throttle_now_and_then(service: Service, seed: int) -> None:
    dice = random.Random(f"{seed} {service.name}")
    service.throttles = lambda: dice.random() < 0.03
