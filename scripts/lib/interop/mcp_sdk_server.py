"""A server on the official MCP SDK that tells which protocol version its caller speaks.

Usage: mcp_sdk_server.py [PORT]. With a port it serves Streamable HTTP on loopback, else stdio.
With STATELESS_ONLY set, it refuses the legacy handshake.
"""

import importlib
import os
import sys
from typing import Annotated, Any

# Imported by name: these exist only in the environment that scripts/interop makes.
sdk = importlib.import_module("mcp.server.mcpserver")
pydantic = importlib.import_module("pydantic")
Context: Any = sdk.Context

# Over HTTP, the SDK refuses a call unless the client repeats this argument in a header.
IN_HEADER = pydantic.Field(json_schema_extra={"x-mcp-header": "Name"})


def greet(name: Annotated[str, IN_HEADER], context: Context) -> str:
    """Greet someone, and name the protocol version in use."""
    return f"Hello {name}, in {context.protocol_version}"


async def refuse_handshake(context: Any, call_next: Any) -> Any:
    if context.method == "initialize":
        error = importlib.import_module("mcp.shared.exceptions").MCPError
        raise error(-32022, "Unsupported protocol version", {"supported": ["2026-07-28"]})
    return await call_next(context)


if __name__ == "__main__":
    server = sdk.MCPServer("interop", middleware=[refuse_handshake] if os.getenv("STATELESS_ONLY") else [])
    server.add_tool(greet)
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run("stdio")
