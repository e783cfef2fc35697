"""Growing a real transcript to a size that would take months of use."""

from __future__ import annotations

import json
import os
from pathlib import Path

from common.harness import Json

PARAGRAPH = "The ferry leaves at nine, so we should pack the bags and water the plants tonight. " * 24
# About 100,000 tokens lie between two compactions.
MESSAGES_PER_COMPACTION = 200


def extend(path: Path, size: int, compacted: bool) -> None:
    """Append copies of the transcript's first exchange, with longer text, until the file has `size` bytes."""
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    exchange = [entry for entry in entries if entry["type"] == "message"][:2]
    for entry in exchange:
        entry["message"]["content"] = [{"type": "text", "text": PARAGRAPH}]
    parent, count = entries[-1]["id"], 0

    with path.open("ab") as file:

        def append(entry: Json) -> str:
            nonlocal parent, count
            count += 1
            file.write(json.dumps({**entry, "id": f"{count:08x}", "parentId": parent}).encode() + b"\n")
            parent = f"{count:08x}"
            return str(parent)

        while file.tell() < size:
            kept = append(exchange[0])
            append(exchange[1])
            if compacted:
                compaction = {"type": "compaction", "summary": PARAGRAPH, "firstKeptEntryId": kept}
                append({**compaction, "tokensBefore": 100_000, "timestamp": exchange[0]["timestamp"]})
            for entry in exchange * (MESSAGES_PER_COMPACTION // 2):
                append(entry)
        # Otherwise the server's first sync would pay for all of this.
        file.flush()
        os.fsync(file.fileno())
