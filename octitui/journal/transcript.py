"""A session as a Markdown document."""

import re

from octitui.display import one_line
from octitui.journal.events import Noticed
from octitui.journal.nodes import AgentNode, Message, ModelStep, ToolStep
from octitui.journal.state import SessionState, TimelineItem
from octitui.journal.trace import sign, turn_facts


def as_markdown(state: SessionState) -> str:
    sections = [f"# {one_line(state.turns[0].start.task, 80)}", *map(_section, state.timeline)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.strip().split("\n"))


def _section(item: TimelineItem) -> str:
    match item:
        case Message():
            text = item.shown or item.text
            return f"## You\n\n{_quoted(text)}" if item.role == "user" else text
        case ModelStep():
            return item.text.strip()
        case ToolStep() if item.children:
            return "\n\n".join(map(_section, item.children))
        case ToolStep():
            title = f"{sign(item.status)} **{one_line(item.call.name)}** {one_line(item.subject)}"
            if item.result and item.result.diff:
                return f"{title}\n\n{_fenced(item.result.diff, 'diff')}"
            shows_output = item.result and (item.command or item.status != "ok")
            return (
                f"{title}\n\n{_fenced(item.result.output)}"
                if item.result and shows_output
                else title
            )
        case AgentNode(parent=None):
            return "\n\n".join(
                filter(None, [item.given_output, item.error, f"*{turn_facts(item)}*"])
            )
        case AgentNode():
            task = one_line(item.start.label or item.start.task)
            title = f"{sign(item.status)} **{item.role}** {task}"
            return f"{title}\n\n{_quoted(f'{item.output} {item.error}')}"
        case Noticed():
            return ""
