"""Calling, pinning and rating skills."""

from octitui.agent.session import Session
from octitui.commands.table import command, first_word
from octitui.engine import Engine
from octitui.errors import SetupError, suggest
from octitui.journal.events import SkillsPinned


@command("use", "<skill> [request]")
async def use(engine: Engine, session: Session, argument: str) -> str:
    """Give a request to one skill. /name does the same."""
    name, request = first_word(argument)
    if not name:
        raise SetupError("Name a skill, as in: /use qr-code example.org")
    skill = (await engine.skills.library.shelf()).skill(name)
    if not skill.for_users:
        raise SetupError(f"{skill.name} says user-invocable: false, so only a model can start it.")
    engine.skill_work.start(session, request, skill.name)
    return ""


@command("ask", "<request>")
async def ask(engine: Engine, session: Session, argument: str) -> str:
    """Have the router pick a skill for a request, and run it."""
    engine.skill_work.start(session, argument)
    return ""


@command("pin", "[skill]")
async def pin(engine: Engine, session: Session, argument: str) -> str:
    """Keep a skill's whole text in this chat's prompt, or take it out again."""
    pinned, shelf = session.state.pinned_skills, await engine.skills.library.shelf()
    if not argument:
        return (
            f"Pinned: {', '.join(pinned)}." if pinned else "No skill is pinned. Try: /pin <skill>"
        )
    entry = shelf.get(argument)
    if (name := entry.skill.name if entry else argument) in pinned:
        session.record(SkillsPinned(tuple(each for each in pinned if each != name)))
        return f"{name} is no longer pinned."
    session.record(SkillsPinned((*pinned, shelf.skill(argument).name)))
    return f"{name} is pinned to this chat, from the next message on."


@command("assign", "<skill> <role>")
async def assign(engine: Engine, session: Session, argument: str) -> str:
    """Give a skill to the agents of a role, or take it away again."""
    name, role = first_word(argument.lower())
    if role not in (roles := engine.casting.roles.items):
        raise SetupError(f"Write /assign <skill> <role>. {suggest(role, roles)}")
    has_it = await engine.skills.assign(name, role)
    return f"The {role} role {'now has' if has_it else 'no longer has'} {name}."


@command("good", "[comment]")
async def good(engine: Engine, session: Session, argument: str) -> str:
    """Thumb up for the skill that ran last. Such requests will find it sooner."""
    return "\n".join(await engine.skill_work.rate_turn(session, True, argument))


@command("bad", "[comment]")
async def bad(engine: Engine, session: Session, argument: str) -> str:
    """Thumb down for the skill that ran last."""
    return "\n".join(await engine.skill_work.rate_turn(session, False, argument))


@command("why", "<skill> [request]")
async def why(engine: Engine, session: Session, argument: str) -> str:
    """Explain why a skill did not fire for a request, by default your last message."""
    name, request = first_word(argument)
    if not name:
        raise SetupError("Name a skill, as in: /why qr-code")
    return str(await engine.skill_work.why(name, request, session))


@command("try", "<skill> <script and arguments, or a request>")
async def try_it(engine: Engine, session: Session, argument: str) -> str:
    """Run one of a skill's scripts, or a whole request, in the sandbox."""
    from octitui.swarm.skill_trying import start_trying

    name, typed = first_word(argument)
    if not typed:
        raise SetupError("Name a skill and what to try, as in: /try qr-code make.py example.org")
    start_trying(engine, session, (await engine.skills.library.shelf()).skill(name), typed)
    return ""
