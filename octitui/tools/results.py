"""What the tool families share: limits, pages, errors and rulings."""

from collections.abc import Awaitable, Callable, Sequence
from functools import wraps
from typing import Annotated, ParamSpec, TypeVar

from msgspec import Meta

from octitui.agent.tool import ToolContext, ToolError, Verdict
from octitui.errors import OctituiError

P = ParamSpec("P")
T = TypeVar("T")
Limit = Annotated[int, Meta(ge=1, le=100)]
Text = Annotated[str, Meta(min_length=1)]
Seconds = Annotated[float, Meta(gt=0, le=600)]
Offset = Annotated[int, Meta(ge=0)]


def listing(lines: Sequence[str], limit: int, empty: str) -> str:
    """Give it one line more than the limit, if there is one, and it says that more exist."""
    more = ["[There are more. Raise `limit`, or narrow the request.]"] * (len(lines) > limit)
    return "\n".join([*lines[:limit], *more]) or empty


def page_of(text: str, offset: int, ctx: ToolContext) -> str:
    """As much as a result may hold. Masked first, so that no page starts inside a secret."""
    text, end = ctx.config.secrets.mask(text), offset + ctx.agent.result_limit - 300
    if offset and offset >= len(text):
        raise ToolError(f"It has only {len(text):,} characters.")
    more = f"\n[{len(text):,} characters in all. Go on with offset={end}.]"
    return text[offset:end] + (more if end < len(text) else "")


def as_tool_errors(function: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """An error meant for the user would end the agent. As a result, it lets the agent go on."""

    @wraps(function)
    async def call(*positional: P.args, **named: P.kwargs) -> T:
        try:
            return await function(*positional, **named)
        except OctituiError as error:
            raise ToolError(str(error)) from error

    return call


def allowed(context: ToolContext, **arguments: object) -> Verdict:
    """The ruling of a tool that changes something, yet needs no approval."""
    return Verdict("allow")
