"""The knowledge base, notes, and what each tool family needs."""

import asyncio

from octitui.agent.session import Session
from octitui.agent.toolbox import MCP
from octitui.commands.table import command
from octitui.display import columns, count
from octitui.engine import Engine
from octitui.errors import SetupError
from octitui.knowledge.wording import progress_line, short

SKIPS_SHOWN = 10


@command("index", "[path | stop]")
async def index(engine: Engine, session: Session, argument: str) -> str:
    """Index a file or folder for search, or update all that is indexed."""
    library = await engine.knowledge.open()
    if argument.lower() == "stop":
        return "" if await library.stop() else "Nothing is being indexed."
    if not (argument or await library.store.sources()):
        raise SetupError("Nothing is indexed yet. Name a file or a folder: /index docs")
    paths = [argument.strip("'\"").removeprefix("@")] if argument else []
    work = library.start(
        library.index(paths, lambda *now: session.show_progress(progress_line(*now)))
    )
    await asyncio.wait([work])
    if work.cancelled():
        return "Indexing was stopped. /index goes on from there."
    report, workspace = work.result(), engine.config.paths.workspace
    skips = [f"Skipped {short(path, workspace)}: {why}" for path, why in report.skipped.items()]
    more = ["The Knowledge pane lists the rest."] * (len(skips) > SKIPS_SHOWN)
    return "\n".join([str(report), *skips[:SKIPS_SHOWN], *more])


@command("forget", "<path>")
async def forget(engine: Engine, session: Session, argument: str) -> str:
    """Take a file or folder out of the index. It stays on disk."""
    if not argument:
        raise SetupError("Name the file or the folder: /forget docs")
    files = await (await engine.knowledge.open()).forget(argument.strip("'\"").removeprefix("@"))
    return f"Forgot {count(files, 'file')}."


@command("capture", "<text>")
async def capture(engine: Engine, session: Session, argument: str) -> str:
    """Add a line to today's note."""
    path = await engine.knowledge.notes.capture(argument)
    return f"Added to {short(str(path), engine.config.paths.workspace)}"


async def family_states(engine: Engine) -> list[tuple[str, bool, str]]:
    """Each family's name, whether it is ready, and its size or the step that enables it."""
    await engine.toolbox.refresh()
    await engine.mcp.check()
    missing = engine.toolbox.missing
    return [
        (name, not missing[name], missing[name] or count(len(family.tools), "tool"))
        for name, family in engine.toolbox.families.items()
        if family.tools or missing[name]
    ]


@command("tools")
async def tools(engine: Engine, session: Session, argument: str) -> str:
    """Show which tool families are ready, and the step that enables each of the others."""
    states = await family_states(engine)
    return columns([["✓" if is_ready else "○", name, said] for name, is_ready, said in states])


@command("mcp")
async def mcp(engine: Engine, session: Session, argument: str) -> str:
    """Start the MCP servers anew, and list their tools."""
    await engine.mcp.check(restart=True)
    lines = list(map(str, engine.mcp.problems))
    for name in await engine.mcp.names():
        family = engine.toolbox.families[f"{MCP}:{name}"]
        listed = ", ".join(tool.name for tool in family.tools) or "It has no tools."
        lines.append(f"✗ {step}" if (step := family.missing()) else f"✓ {name}: {listed}")
    where = engine.config.paths.home / "mcp.json"
    return "\n".join(lines) or f"No MCP server is set up. Put your mcpServers in {where}."
