"""Knowledge and tool families."""

from typing import Annotated

from msgspec import Meta, Struct


class KnowledgeSettings(Struct, frozen=True, rename="camel"):
    chroma_url: str = ""  # a Chroma server, in place of the folder in home
    notes: str = "notes"  # their folder, from home


class McpServer(Struct, frozen=True, rename="camel"):
    """An entry of `mcpServers`, as other MCP clients write it."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""  # only "sse" matters: otherwise `command` or `url` tells the transport
    disabled: bool = False
    timeout: Annotated[float, Meta(ge=1)] = 120  # seconds, for one call
    # Other clients write these. Here only `permissions` allows a call.
    description: str = ""
    always_allow: tuple[str, ...] = ()
    auto_approve: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError('An MCP server needs either "command" or "url".')


class WebSettings(Struct, frozen=True, rename="camel"):
    searxng_url: str = ""
    backend: str = "duckduckgo"  # of ddgs, where there is no SearXNG


class BrowserSettings(Struct, frozen=True, rename="camel"):
    executable: str = ""
    sandbox: bool = True  # Chromium's own. It has none for root.
    extension: bool = False  # reach the user's own browser through the Playwright Extension
    cdp_endpoint: str = ""  # or through its debugging port


class GoogleSettings(Struct, frozen=True, rename="camel"):
    client_id: str = ""  # its secret is GOOGLE_CLIENT_SECRET
    auth_url: str = "https://accounts.google.com/o/oauth2/auth"
    token_url: str = "https://oauth2.googleapis.com/token"
    gmail_url: str = "https://gmail.googleapis.com/gmail/v1"
    calendar_url: str = "https://www.googleapis.com/calendar/v3"
    drive_url: str = "https://www.googleapis.com/drive/v3"


class MicrosoftSettings(Struct, frozen=True, rename="camel"):
    client_id: str = ""
    authority: str = "https://login.microsoftonline.com/common"
    graph_url: str = "https://graph.microsoft.com/v1.0"
