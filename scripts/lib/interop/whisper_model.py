"""Writes openai/whisper-tiny in whisper.cpp's format, to the path that it is given. It runs in an environment of its own."""

from __future__ import annotations

import json
import re
import struct
import sys
from pathlib import Path
from typing import Any

import numpy  # type: ignore[import-not-found]
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found]
from safetensors.numpy import load_file  # type: ignore[import-not-found]

SIZES = (
    "vocab_size max_source_positions d_model encoder_attention_heads encoder_layers"
    " max_target_positions d_model decoder_attention_heads decoder_layers num_mel_bins"
)
# From the names in Transformers to OpenAI's, in this order.
RENAMES = {
    r"^model\.": "",
    r"^encoder\.layer_norm": "encoder.ln_post",
    r"^decoder\.layer_norm": "decoder.ln",
    r"embed_positions\.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
    "layers": "blocks",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "final_layer_norm": "mlp_ln",
    "_layer_norm": "_ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
}


def download(name: str) -> Path:
    return Path(hf_hub_download("openai/whisper-tiny", name))


def numbers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def tokens() -> bytes:
    """The vocabulary spells a byte that is not printable as a character from 256 on."""
    vocabulary = json.loads(download("vocab.json").read_bytes())
    moved = [*range(33), *range(127, 161), 173]
    spelled = (
        bytes(ord(c) if ord(c) < 256 else moved[ord(c) - 256] for c in token)
        for token in sorted(vocabulary, key=vocabulary.get)
    )
    return numbers(len(vocabulary)) + b"".join(numbers(len(token)) + token for token in spelled)


def tensor(name: str, values: Any) -> bytes:
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    is_half = values.ndim > 1 and "positional" not in name
    shape = (1, len(values)) if re.search(r"conv\d\.bias", name) else values.shape[::-1]
    data: bytes = values.astype("<f2" if is_half else "<f4").tobytes()
    return numbers(len(shape), len(name), is_half, *shape) + name.encode() + data


def main() -> None:
    config = json.loads(download("config.json").read_bytes())
    filters = numpy.array(json.loads(download("preprocessor_config.json").read_bytes())["mel_filters"], "<f4")
    with Path(sys.argv[1]).open("wb") as file:
        file.write(b"lmgg" + numbers(*(config[size] for size in SIZES.split()), 1))
        file.write(numbers(*filters.shape) + filters.tobytes() + tokens())
        for name, values in load_file(download("model.safetensors")).items():
            if name.startswith("model."):
                file.write(tensor(name, values))


if __name__ == "__main__":
    main()
