"""A server on the official MCP SDK that tells which protocol version its caller speaks.

Usage: mcp_sdk_server.py [PORT]. With a port it serves Streamable HTTP on loopback, else stdio.
"""

import importlib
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


if __name__ == "__main__":
    server = sdk.MCPServer("interop")
    server.add_tool(greet)
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run("stdio")
