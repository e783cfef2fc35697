"""The one protobuf message of Feishu's long connection."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass

CONTROL, DATA = 0, 1


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def fields(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each field's tag, and its number or its bytes."""
    source = io.BytesIO(data)

    def number() -> int:
        byte = source.read(1)[0]
        return byte if byte < 128 else byte & 127 | number() << 7

    while source.tell() < len(data):
        key, value = number(), number()
        yield key >> 3, value, source.read(value) if key & 7 == 2 else b""


@dataclass
class Frame:
    service: int
    method: int
    headers: dict[str, str]
    payload: bytes = b""

    def encode(self) -> bytes:
        numbers = [field(tag, value) for tag, value in enumerate((1, 1 << 60, self.service, self.method), 1)]
        pairs = [field(5, field(1, k.encode()) + field(2, v.encode())) for k, v in self.headers.items()]
        return b"".join([*numbers, *pairs, field(8, self.payload)])

    @staticmethod
    def decode(data: bytes) -> Frame | None:
        """None if a required field is missing."""
        every = list(fields(data))
        numbers, payloads = {tag: n for tag, n, _ in every}, [own for tag, _, own in every if tag == 8]
        pairs = [[text.decode() for _, _, text in fields(own)] for tag, _, own in every if tag == 5]
        if not {1, 2, 3, 4} <= set(numbers):
            return None
        return Frame(numbers[3], numbers[4], {key: value for key, value in pairs}, b"".join(payloads))
