"""Figures, their targets, and the Markdown that shows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field


def number(value: float) -> str:
    if value >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


@dataclass(frozen=True)
class Target:
    """A bound on our figure: absolute, or as a multiple of nanobot's."""

    text: str
    bound: float
    of_nanobot: bool = False
    at_least: bool = False

    def judge(self, figures: dict[str, float]) -> str:
        if self.of_nanobot and "nanobot" not in figures:
            return f"{self.text}: not judged"
        bound = self.bound * figures["nanobot"] if self.of_nanobot else self.bound
        met = figures["peacrab"] >= bound if self.at_least else figures["peacrab"] <= bound
        shown = f" ({number(bound)})" if self.of_nanobot else ""
        return f"{self.text}{shown}: {verdict(met)}"


def at_most(bound: float) -> Target:
    return Target(f"At most {number(bound)}", bound)


def fraction_of_nanobot(divisor: int) -> Target:
    return Target(f"At most 1/{divisor} of nanobot's", 1 / divisor, of_nanobot=True)


@dataclass
class Table:
    """`compared` has a column for each server; `alone` holds what only peacrab is put through."""

    compared: dict[str, tuple[dict[str, float], Target | None]] = field(default_factory=dict)
    alone: list[Sequence[str]] = field(default_factory=list)

    def put(self, row: str, column: str, value: float, target: Target | None = None) -> None:
        self.compared.setdefault(row, ({}, target))[0][column] = value

    def add(self, row: str, result: str, target: str = "", met: bool = True) -> None:
        self.alone.append([row, result, target and f"{target}: {verdict(met)}"])

    def render(self, columns: Sequence[str]) -> str:
        columns = [name for name in columns if any(name in figures for figures, _ in self.compared.values())]
        rows: list[Sequence[str]] = [
            [
                row,
                *(number(figures[name]) if name in figures else "" for name in columns),
                target.judge(figures) if target else "",
            ]
            for row, (figures, target) in self.compared.items()
        ]
        tables = [(["Measure", *columns, "Target"], rows), (["Measure", "peacrab", "Target"], self.alone)]
        return "\n\n".join(markdown(head, body) for head, body in tables if body)


def markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])
