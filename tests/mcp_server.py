"""An MCP server for tests, on the official library. With a port it speaks streamable HTTP."""

import os
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

server = MCPServer("sample")
LOCAL_READ = ToolAnnotations(read_only_hint=True, open_world_hint=False)


@server.tool(annotations=LOCAL_READ)
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(annotations=LOCAL_READ)
def variable(name: str) -> str:
    return str(os.getpid()) if name == "PID" else os.environ.get(name, "unset")


@server.tool(name="post.message")
def post(text: str) -> str:
    return f"posted {text}"


@server.tool()
def refuse() -> str:
    raise ToolError("the shelf is empty")


@server.tool()
def picture() -> Image:
    return Image(data=b"\x89PNG pixels", format="png")


@server.tool()
async def hang() -> str:
    Path("hanging").touch()
    time.sleep(300)
    return "late"


@server.tool()
def die() -> str:
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(1)


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
