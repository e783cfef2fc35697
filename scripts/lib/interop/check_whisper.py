"""`transcription`, against whisper.cpp's server, with a voice note that espeak-ng has spoken."""

from __future__ import annotations

import tempfile
from pathlib import Path

from channels.service import SECRET
from channels.telegram import Telegram
from common.harness import free_port, wait_for

from .assistant import assistant, has
from .outside import cached, conda, need, pip, run, serving


def weights() -> Path:
    def make(folder: Path) -> None:
        python = (
            pip("whisper-weights", "huggingface_hub==2.8.0", "numpy==2.4.6", "safetensors==0.8.0")
            / "bin/python"
        )
        folder.mkdir()
        run([python, Path(__file__).with_name("whisper_model.py"), folder / "tiny.bin"])

    return cached("whisper-tiny", "1", make) / "tiny.bin"


def whisper() -> str:
    """A voice note in Ogg Opus reaches the model as words."""
    server, port = conda("whisper.cpp", "whisper.cpp=1.8.3") / "bin/whisper-server", free_port()
    options = f"--host 127.0.0.1 --port {port} --inference-path /v1/audio/transcriptions --convert --language auto --threads 1 --no-fallback"
    with tempfile.TemporaryDirectory(prefix="peacrab-whisper-") as folder:
        speech, note = Path(folder, "speech.wav"), Path(folder, "note.oga")
        run(
            [
                need("espeak-ng"),
                "-v",
                "en-us",
                "-s",
                "140",
                "-w",
                speech,
                "What is the weather like tomorrow morning?",
            ]
        )
        run([need("ffmpeg"), "-i", speech, "-c:a", "libopus", "-ar", "48000", note])
        command: list[str | Path] = [server, "--model", weights(), "--tmp-dir", folder, *options.split()]
        with serving(command, f"http://127.0.0.1:{port}/health"), Telegram() as chat:
            config = {
                "providers": {"whisper": {"baseUrl": f"http://127.0.0.1:{port}/v1"}},
                "transcription": {"model": "whisper/tiny"},
                "telegram": {**chat.section(SECRET), "allowFrom": [chat.ids["ann"]]},
            }
            with assistant(config, {}) as user:
                has(user.home.cli("doctor", seconds=300).stdout, "whisper/tiny answers")
                chat.files.append(note.read_bytes())
                place = {"from": chat.sender("ann"), "chat": {"id": int(chat.ids["ann"]), "type": "private"}}
                user.model.requests.clear()
                with chat.changed:
                    chat.push({"message": {"message_id": 1, "voice": {"file_id": "0"}, **place}})
                    chat.changed.notify_all()
                heard = str(
                    wait_for("the words", lambda: user.model.requests, 120)[0]["messages"][-1]["content"]
                )
                has(heard.lower(), "weather like tomorrow morning")
    return f"it heard {heard.splitlines()[1]!r}"
