"""Signs that an agent's work is not what it seems."""

from itertools import takewhile

from octitui.display import one_line
from octitui.journal.nodes import AgentNode, ModelStep
from octitui.models.failures import ModelError
from octitui.models.text_calls import looks_like_a_call

REPEATS_FLAGGED = 3


def check_is_whole(step: ModelStep, has_tools: bool) -> None:
    """A reply that only looks like an answer must not end the turn as if it were one."""
    finish = step.reply.finish if step.reply else ""
    if finish == "length" and not _is_capped(step):
        problem = f"The reply was cut off at the output limit of {step.model}."
        raise ModelError(problem, 'Say "go on" for the rest.')
    if finish in ("content_filter", "refusal"):
        raise ModelError(f"The provider of {step.model} withheld the reply's end.", "Reword it.")
    if has_tools and looks_like_a_call(step.text):
        problem = f"{step.model} is not making real tool calls: it wrote one as text."
        raise ModelError(problem, "Nothing ran. Pick a model that can call tools, with /model.")


def _is_capped(step: ModelStep) -> bool:
    """Whether a protocol's author set the limit, and so expects it to be reached."""
    return bool(step.node.start.block) and any("tokens" in name for name in step.prompt.options)


def repetition(node: AgentNode) -> str:
    """A warning, once for each run of replies that make the same calls."""
    replies = [step for step in node.steps[-40:] if isinstance(step, ModelStep) and step.reply]
    made = [[(each.call.name, each.call.arguments) for each in step.calls] for step in replies]
    run = len(list(takewhile(made[-1].__eq__, reversed(made)))) if made else 0
    if run != REPEATS_FLAGGED:
        return ""
    what = f"it called {one_line(made[-1][0][0])} {run} times in a row"
    return f"{node.name} is repeating itself: {what}. /stop {node.id} ends it."


def unfinished(root: AgentNode) -> str:
    parts = [
        f'{child.role} "{one_line(child.start.task, 60)}" ({child.status})'
        for child in root.children
        if not child.succeeded
    ]
    parts.append(f'the answer to "{one_line(root.start.task, 60)}"')
    return f'Unfinished: {"; ".join(parts)}. What was done is kept: say "go on" to continue.'
