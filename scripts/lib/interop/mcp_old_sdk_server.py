"""A server on version 1 of the official MCP SDK.

Usage: mcp_old_sdk_server.py [PORT sessions|sessionless]. With a port it serves HTTP on loopback, else stdio.
"""

import importlib
import sys
import threading

# Imported by name: it exists only in the environment that scripts/interop makes.
sdk = importlib.import_module("mcp.server.fastmcp")


def repeat(text: str, times: int) -> str:
    """Repeat a text."""
    return text * times


def hang() -> str:
    """Block the server's only thread for ever."""
    threading.Event().wait()
    return "never"


if __name__ == "__main__":
    settings: dict[str, object] = {}
    if sys.argv[1:]:
        port, mode = sys.argv[1:]
        settings = {"host": "127.0.0.1", "port": int(port), "stateless_http": mode == "sessionless"}
    server = sdk.FastMCP("interop", **settings)
    server.add_tool(repeat)
    server.add_tool(hang)
    server.run("streamable-http" if settings else "stdio")
