"""Figures, and the Markdown that shows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field


def number(value: float) -> str:
    if value >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


@dataclass
class Table:
    """`compared` has a column for each server; `alone` holds what only peacrab is put through."""

    compared: dict[str, dict[str, float]] = field(default_factory=dict)
    alone: list[Sequence[str]] = field(default_factory=list)

    def put(self, row: str, column: str, value: float) -> None:
        self.compared.setdefault(row, {})[column] = value

    def add(self, row: str, result: str) -> None:
        self.alone.append([row, result])

    def render(self, columns: Sequence[str]) -> str:
        columns = [name for name in columns if any(name in figures for figures in self.compared.values())]
        rows: list[Sequence[str]] = [
            [row, *(number(figures[name]) if name in figures else "" for name in columns)]
            for row, figures in self.compared.items()
        ]
        tables = [(["Measure", *columns], rows), (["Measure", "peacrab"], self.alone)]
        return "\n\n".join(markdown(head, body) for head, body in tables if body)


def markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])
