"""Real programs through the proxy, and a real Radicale as a service."""

from __future__ import annotations

import base64
import functools
import http.server
import sys
import threading
import zipfile
from pathlib import Path
from typing import Any

from common import tls
from common.harness import Home, Json, MockModel, Reply, Server, binary, expect

from .check_calendar import PASSWORD, radicale_server
from .outside import need, run

EVENT = (
    "BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:x\nBEGIN:VEVENT\nUID:1\nDTSTAMP:20270101T000000Z\n"
    "DTSTART:20270112T090000Z\nSUMMARY:Dentist\nEND:VEVENT\nEND:VCALENDAR\n"
)


def model_of(calls: list[tuple[str, Json]]) -> MockModel:
    return MockModel(lambda _: Reply(calls=[calls.pop()]) if calls else Reply("Done."))


class _Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def publish(folder: Path) -> None:
    """A git repository and a package index, as plain files."""
    git = [need("git"), "-c", "user.name=a", "-c", "user.email=a@example.org", "-C", str(folder / "project")]
    (folder / "project").mkdir(parents=True)
    (folder / "project/hello").write_text("from git\n")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"], ["update-server-info"]):
        run([*git, *words])
    (folder / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(folder / "simple/tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "from pip\n")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr(
            "tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("tiny-1.dist-info/RECORD", "")


def programs() -> str:
    """git and pip over TLS, BusyBox's way with https, and `peacrab connect`, from the sandbox."""
    calls: list[tuple[str, Json]] = []
    with model_of(calls) as model, Home() as home:
        authority = tls.issue(home.root)
        publish(home.root / "site")
        site = http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(_Files, directory=home.root / "site")
        )
        tls.secure(site, home.root)
        threading.Thread(target=site.serve_forever, daemon=True).start()
        address = f"localhost:{site.server_port}"
        home.configure(model.config(allowHosts=[address, f"127.0.0.1:{model.server_port}"]))
        home.env |= {"SSL_CERT_FILE": str(authority), "PATH": f"{binary().parent}:{home.env['PATH']}"}
        commands = {
            "from git": f"git -c http.sslCAInfo=$SSL_CERT_FILE clone -q https://{address}/project/.git p && cat p/hello",
            "from pip": f"{Path(sys.executable).name} -m pip -q --disable-pip-version-check install --cert $SSL_CERT_FILE"
            f" -i https://{address}/simple --target lib tiny && cat lib/tiny.py",
            "200 OK": f"exec 3<>/dev/tcp/127.0.0.1/3128; printf 'GET https://{address}/ HTTP/1.1\\r\\n\\r\\n' >&3; cat <&3",
            '"object": "list"': f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | {binary().name} connect 127.0.0.1 {model.server_port}",
        }
        with Server(home) as server:
            for wanted, command in commands.items():
                calls.append(("exec", {"command": command}))
                server.run("go", unattended=True)
                result = model.requests[-1]["messages"][-1]["content"]
                expect(wanted in result, f"{command} gave: {result}")
        site.shutdown()
    return "git, pip, a proxied https address and connect work"


def radicale() -> str:
    """A calendar is made, filled and read on Radicale over TLS, with a password that the sandbox never has."""
    calls: list[tuple[str, Json]] = []
    with (
        model_of(calls) as model,
        Home(env={"CALENDAR_PASSWORD": PASSWORD}) as home,
        radicale_server() as dav,
    ):
        home.configure({**model.config(), "services": {"calendar": dav.service("/ada")}})
        with Server(home) as server:

            def use(call: tuple[str, Json], questions: int) -> str:
                calls.append(call)
                for event in server.stream("go"):
                    if approval := event.get("approvalId"):
                        server.request("POST", f"/v1/approvals/{approval}", {"allow": True})
                        questions -= 1
                expect(questions == 0, f"{call} asked too often or too seldom")
                return str(model.requests[-1]["messages"][-1]["content"])

            own = "http://calendar.internal/home/"
            use(("exec", {"command": f"curl -sf -X MKCALENDAR {own}"}), questions=1)
            use(("web_fetch", {"url": f"{own}1.ics", "method": "PUT", "body": EVENT}), questions=1)
            listed = use(("exec", {"command": f"curl -sv -X PROPFIND -H 'Depth: 1' {own}; env"}), questions=0)
            expect("/ada/home/1.ics" in listed, f"the event is not listed: {listed}")
            read = use(("web_fetch", {"url": "http://calendar.internal/ada/home/1.ics"}), questions=0)
            expect("SUMMARY:Dentist" in read, f"the event was not read: {read}")
        sent = str(model.requests)
        expect(
            "$ecret" not in sent and base64.b64encode(f"ada:{PASSWORD}".encode()).decode() not in sent,
            "it leaked",
        )
    return "an event was added after two approvals, and read with none"
