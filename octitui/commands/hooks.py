"""Hooks and recurring tasks."""

import asyncio

from octitui.agent.session import Session
from octitui.commands.table import command, first_word
from octitui.display import columns
from octitui.engine import Engine
from octitui.errors import SetupError, suggest

_VERBS = ("list", "log", "new", "test", "run", "pause", "resume")


@command("hook", "[list|log|new|test|run|pause|resume] [name]")
async def hook(engine: Engine, session: Session, argument: str) -> str:
    """List hooks, switch one, or try it on a sample: "test" is dry, and "run" is for real."""
    from octitui.hooks import managing, trials

    hooks, (verb, name) = engine.hooks, first_word(argument.lower() or "list")
    if verb not in _VERBS:
        raise SetupError(f'/hook has no "{verb}". {suggest(verb, _VERBS)}')
    found = await managing.summaries(hooks)
    if verb == "list":
        table = await asyncio.to_thread(managing.hook_table, found)
        return table if found else "There are no hooks yet. Start with: /hook new"
    if verb == "log":
        entries = await (await hooks.runner()).store.entries(name and hooks.find(name).key, 20)
        return managing.log_table(entries) if entries else "No hook has run yet."
    if verb == "new":
        starters = await asyncio.to_thread(managing.starters)
        if not name:
            return columns([[each, managing.purpose(text)] for each, text in starters.items()])
        if name not in starters:
            raise SetupError(f'There is no starter "{name}". {suggest(name, starters)}')
        path = await asyncio.to_thread(managing.free_path, hooks, name)
        await managing.save(hooks, path, f"{starters[name]}enabled: false\n")
        return f"Edit {path}, then resume {path.stem} to switch it on."
    chosen = hooks.find(name)
    if verb in ("pause", "resume"):
        await managing.switch(hooks, chosen, on=verb == "resume")
        return f"{chosen.id} is {'active' if verb == 'resume' else 'paused'}."
    event = trials.sample(chosen.file)
    if verb == "test":
        return str(await asyncio.to_thread(trials.rehearse, chosen.file, event))
    entry = await trials.run_for_real(hooks, chosen, event)
    return f"{chosen.id}: {entry.status}\n{entry.error or entry.result}"
