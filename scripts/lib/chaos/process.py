"""The server as a process that is killed at a chosen moment, also before it listens."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import threading
from collections.abc import Sequence

from common.harness import Failed, Home, binary, expect, stop_process


class Victim:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.log = home.root / "serve.log"
        self.listening = threading.Event()
        self.port = 0
        self.deaths = 0
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, wrapper: Sequence[str] = ()) -> None:
        # Under a wrapper the server is not our child, so the shell that becomes it tells its id.
        command = [*wrapper, "sh", "-c", 'echo $$; exec "$0" serve --listen 127.0.0.1:0', str(binary())]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                env=self.home.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        assert self.process.stdout
        self.pid = int(self.process.stdout.readline() or 0)
        if not self.pid:
            raise self.failure("the server could not be started")
        self.reader = threading.Thread(target=self.await_address, daemon=True)
        self.reader.start()

    def await_address(self) -> None:
        assert self.process and self.process.stdout
        if found := re.match(rb"listening on http://127\.0\.0\.1:(\d+)\n", self.process.stdout.readline()):
            self.port = int(found[1])
            self.listening.set()

    def await_listening(self) -> None:
        if not self.listening.wait(30):
            raise self.failure("the server did not listen within 30 s")

    def end(self, sig: signal.Signals) -> None:
        """Signals the server alone: its tools get no help in dying."""
        assert self.process and self.process.stdout
        if self.process.poll() is not None:
            raise self.failure(f"the server ended by itself, with status {self.process.returncode}")
        self.listening.clear()
        self.deaths += 1
        os.kill(self.pid, sig)
        try:
            status = self.process.wait(30)
        except subprocess.TimeoutExpired:
            raise self.failure(f"the server outlived {sig.name} by 30 s") from None
        self.reader.join(30)
        self.listening.clear()
        self.process.stdout.close()
        expect(status == (-sig if sig == signal.SIGKILL else 0), f"{sig.name} gave exit status {status}")

    def failure(self, what: str) -> Failed:
        return Failed(f"{what}. Its log ends:\n{self.log.read_text(errors='replace')[-2000:]}")

    def close(self) -> None:
        if self.process:
            stop_process(self.process, signal.SIGKILL)
