"""The isolated browser and the user's own, both through Playwright's MCP server."""

import asyncio
import os
import re
import shutil
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from octitui.agent.flow_guard import OWN_BROWSER, is_credential_file
from octitui.agent.tool import Arguments, DeclaredTool, ToolContext, ToolError, ToolResult, Verdict
from octitui.agent.toolbox import Family
from octitui.config.sections.tools import McpServer
from octitui.config.store import Config
from octitui.journal.files import path_of, save_file
from octitui.tools.mcp.connection import Client, Connection
from octitui.tools.web.addresses import ask_for, is_private, resolve, web_url
from octitui.tools.web.browser_actions import ACTIONS

ISOLATED = "browser"
NO_PLAYWRIGHT = "Install the browser extra: pip install 'octitui[browser]'"
NO_SANDBOX = (
    "Chromium cannot use its sandbox on this system. The user can go without it: "
    "octitui config set browser.sandbox false"
)
_PROGRAMS = "chromium", "chromium-browser", "google-chrome", "microsoft-edge"
_MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_PLAYWRIGHTS_OWN = "~/.cache/ms-playwright", "~/Library/Caches/ms-playwright"
_SAVED = re.compile(r"^- \[(Snapshot|Screenshot)[^\]\n]*\]\(([^\n]+)\)$", re.M)
Work = asyncio.Task[str]  # an agent's


class Browsers:
    def __init__(self, config: Config, closing: AsyncExitStack) -> None:
        self._config, self._mcp = config, Client(config)
        self._isolated: dict[Work, Connection] = {}
        self._own: Connection | None = (
            None  # it stays open, since the user approves each connection
        )
        self._holders: set[Work] = set()
        self._closing: set[asyncio.Task[None]] = set()
        self._folder = config.paths.outputs / "browser"
        closing.push_async_callback(self._close)
        self.families = (
            Family(ISOLATED, self._tools(ISOLATED), self._isolated_missing),
            Family(OWN_BROWSER, self._tools(OWN_BROWSER), self._own_missing),
        )

    def _tools(self, family: str) -> list[DeclaredTool]:
        lead = "In the user's own browser: " if family == OWN_BROWSER else ""
        return [
            DeclaredTool(
                partial(self._call, family, name),
                family,
                action.effect,
                ruling=partial(_ruling, family, name),
                declared_name=f"{family}__{name}",
                description=lead + action.description,
                parameters=action.parameters,
            )
            for name, action in ACTIONS.items()
        ]

    def _executable(self) -> str:
        chosen = self._config.settings.browser.executable
        names = [str(Path(chosen).expanduser())] if chosen else [*_PROGRAMS, _MAC_CHROME]
        return next(filter(None, map(shutil.which, names)), "")

    def _isolated_missing(self) -> str:
        if not find_spec("playwright"):
            return NO_PLAYWRIGHT
        if self._executable():
            return ""
        if chosen := self._config.settings.browser.executable:
            return f"{chosen} is not a program. Correct browser.executable in config.yaml."
        if any(any(Path(each).expanduser().glob("chromium*")) for each in _PLAYWRIGHTS_OWN):
            return ""
        return (
            f"Install Chrome or Chromium, or run: {sys.executable} -m playwright install chromium"
        )

    def _own_missing(self) -> str:
        settings = self._config.settings.browser
        if not find_spec("playwright"):
            return NO_PLAYWRIGHT
        step = "Add the Playwright Extension to Chrome or Edge, then run: "
        return (
            ""
            if settings.extension or settings.cdp_endpoint
            else f"{step}octitui config set browser.extension true"
        )

    def _server(self, family: str, workspace: Path) -> McpServer:
        secrets, endpoint = self._config.secrets, self._config.settings.browser.cdp_endpoint
        program = [f"--executable-path={path}"] if (path := self._executable()) else []
        if family == ISOLATED:
            options = ["--isolated", "--headless", *(program or ["--browser=chromium"])]
            is_root = sys.platform != "win32" and os.geteuid() == 0
            has_sandbox = self._config.settings.browser.sandbox and not is_root
            options.append("--sandbox" if has_sandbox else "--no-sandbox")
        else:
            options = [f"--cdp-endpoint={endpoint}"] if endpoint else ["--extension"]
        options += ["--codegen=none", "--image-responses=omit", "--no-webmcp"]
        options += ["--file-paths=absolute", f"--output-dir={self._folder}"]
        environment = secrets.for_commands(["PLAYWRIGHT_MCP_EXTENSION_TOKEN"])
        # -P keeps the workspace off the import path.
        arguments = "-P", "-m", "playwright", "mcp", *options
        return McpServer(sys.executable, arguments, environment, str(workspace))

    async def _call(
        self, family: str, name: str, ctx: ToolContext, arguments: Arguments
    ) -> ToolResult:
        # Only the arguments that were offered: with others, the server would write files.
        offered = ACTIONS[name].parameters["properties"]
        given = {key: value for key, value in arguments.items() if key in offered}
        if "url" in given:
            given["url"] = str(web_url(given["url"]))
        if "paths" in given:
            given["paths"] = [str(ctx.locate(path).resolve()) for path in given["paths"]]
        browser = self._isolated_for(ctx) if family == ISOLATED else await self._hold_own(ctx)
        ctx.exposures["outside"] = ctx.step.call.name
        if family == OWN_BROWSER:
            ctx.exposures["private"] = OWN_BROWSER
        return await asyncio.to_thread(
            self._with_files, await browser.call(f"browser_{name}", given)
        )

    def _with_files(self, result: ToolResult) -> ToolResult:
        """The server saves what an action led to, and only links to it."""
        if result.failed and "Chromium sandboxing failed" in result.output:
            raise ToolError(NO_SANDBOX)
        outputs, files = self._config.paths.outputs, []

        def take(link: re.Match[str]) -> str:
            path = Path(link[2])
            if path.parent == self._folder:  # a page can print such a line as well
                with suppress(OSError):
                    data = path.read_bytes()
                    path.unlink()
                    if link[1] == "Snapshot":
                        return data.decode(errors="replace")
                    files.append(save_file(outputs, path.name, data))
                    return f"Saved to {path_of(outputs, files[-1])}"
            return link[0]

        return ToolResult(_SAVED.sub(take, result.output), result.failed, files=tuple(files))

    def _isolated_for(self, ctx: ToolContext) -> Connection:
        work = ctx.agent.work
        assert work
        if work not in self._isolated:
            self._isolated[work] = self._mcp.connect(
                ISOLATED, self._server(ISOLATED, ctx.workspace)
            )
            work.add_done_callback(lambda _: self._close_soon(self._isolated.pop(work)))
        return self._isolated[work]

    async def _hold_own(self, ctx: ToolContext) -> Connection:
        """An agent holds it until it ends. Its children may use it, since it waits for them."""
        work, running = ctx.agent.work, ctx.agent.session.running
        assert work
        kin = {running[node.id].work for node in ctx.step.node.lineage() if node.id in running}
        while others := {each for each in self._holders - kin if not each.done()}:
            await asyncio.wait(others)
        self._holders.add(work)
        work.add_done_callback(self._holders.discard)
        server = self._server(OWN_BROWSER, ctx.workspace)
        if self._own and self._own.server != server:
            self._close_soon(self._own)
        if not self._own or self._own.server != server:
            self._own = self._mcp.connect(OWN_BROWSER, server)
        return self._own

    def _close_soon(self, browser: Connection) -> None:
        self._closing.add(task := asyncio.create_task(browser.close()))
        task.add_done_callback(self._closing.discard)

    async def _close(self) -> None:
        await asyncio.gather(*self._closing, *([self._own.close()] if self._own else []))
        await self._mcp.close()


def _ruling(family: str, name: str, ctx: ToolContext, arguments: Arguments) -> Verdict | None:
    action = ACTIONS[name]
    for given in arguments.get("paths", ()) if name == "file_upload" else ():
        path = ctx.locate(given).resolve()
        if not (ctx.may_read(path) and path.is_relative_to(ctx.workspace)):
            return Verdict(
                "deny", f"{given} is outside the workspace, or a rule forbids reading it."
            )
        if is_credential_file(path):
            return Verdict("ask", f"{given} may hold credentials.", needs_person=True)
    url = web_url(arguments["url"]) if name == "navigate" else None
    if action.asks or family == OWN_BROWSER:
        return None
    if url:
        addresses = resolve(url)
        # To try the user's own development server is what this browser is mostly for.
        is_users_own = (
            addresses and set(addresses) <= {"127.0.0.1", "::1"} and not ctx.agent.session.access
        )
        if is_private(url, addresses) and not is_users_own:
            return ask_for(f"{family}__{name}", url)
    return Verdict("allow")
