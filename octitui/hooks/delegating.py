"""A hook with a `role` runs that agent at depth 1, below a root that calls no model."""

from msgspec.structs import replace

from octitui.agent.loop import Agent
from octitui.agent.setup import AgentFailedError
from octitui.agent.tool import ToolError
from octitui.config.settings import Lane
from octitui.swarm.children import Children

ROLE, CALL_ROLE = "hook", "hook-call"  # of such a root, and of one that makes a single call


async def delegate(children: Children, role: str, model: str, task: str, root: Agent) -> str:
    try:
        work = children.assign(root, role)
    except ToolError as error:
        raise AgentFailedError("tool_error", str(error)) from error
    work = replace(work, lane=Lane(model)) if model else work
    node = await children.run(root, work, task, (), {}, earlier=root.node.children)
    if not node.succeeded:
        raise AgentFailedError(node.status, node.error, node.output)
    return node.output


async def delegate_again(children: Children, root: Agent) -> str:
    """To resume or replay such a turn, from the journal: the hook may have changed since."""
    replay = root.session.replay
    if not (recorded := (replay.plan.turn if replay else root.node).children):
        raise AgentFailedError("tool_error", "Its agent never started. Test the hook instead.")
    return await delegate(children, recorded[0].role, "", recorded[0].start.task, root)
