"""A throw-away certificate authority, for mocks that speak HTTPS on loopback."""

from __future__ import annotations

import socketserver
import ssl
import subprocess
from pathlib import Path


def issue(folder: Path) -> Path:
    """Write ca.pem, and server.pem and server.key for localhost and chat.invalid. Gives the path of ca.pem."""
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    authority = "-subj /CN=authority -keyout ca.key -out ca.pem"
    server = (
        "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost,DNS:chat.invalid,IP:127.0.0.1"
    )
    for options in (authority, server):
        command = f"{request} {options}".split()
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=60)
    return folder / "ca.pem"


def secure(server: socketserver.TCPServer, folder: Path) -> None:
    """Make a server that has had no request yet speak TLS, with what `issue` wrote."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
