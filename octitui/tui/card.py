"""The card that asks for permission. It never takes the focus, so typing cannot answer it."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from octitui.agent.session import Session
from octitui.display import one_line
from octitui.journal.events import Answer
from octitui.journal.nodes import AgentNode, Pipeline, ToolStep
from octitui.journal.trace import hold_text
from octitui.swarm.pipelines.cards import answers, read_decision
from octitui.tui.background import address
from octitui.tui.canvas import Canvas
from octitui.tui.chat.entries import call_blocks
from octitui.tui.document import Document
from octitui.tui.text.blocks import Block, MarkdownBlocks, code_blocks, diff_blocks, text_blocks
from octitui.tui.text.lines import Line, buttons, shortened
from octitui.tui.themes import Palette

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

# A key pressed twice must not also answer the next card, which the user has not seen.
UNREAD_SECONDS = 0.3


Subject = ToolStep | Pipeline | AgentNode


class Question(Struct, frozen=True):
    title: str
    body: Sequence[Block]
    note: str
    choices: list[tuple[str, str]]  # actions, with their labels


def _about_call(step: ToolStep, session: Session) -> Question:
    request = step.approval
    assert request
    body = text_blocks(request.reason, "warning") if request.reason else []
    if request.syntax == "diff":
        body += text_blocks(request.subject, "strong") + diff_blocks(
            request.detail, request.subject
        )
    else:
        body += code_blocks(request.detail, "bash" if request.syntax == "shell" else "json")
    choices, note = [("approve", "allow once"), ("deny", "refuse")], ""
    if request.rules and session.access:
        choices.insert(1, ("approve-session", "this session"))
        note = f"Session would allow {', '.join(request.rules)}"
    elif request.rules:
        choices[1:1] = [("approve-session", "this session"), ("approve-always", "always")]
        note = f"Session and always would allow {', '.join(request.rules)}"
    who = f"{'A scorer of ' * (step.by == 'scorer')}{step.node.name}"
    return Question(f"{who} asks to use {request.tool}", body, note, choices)


def _about_stage(pipeline: Pipeline) -> Question:
    place, stages = pipeline.place, pipeline.start.stages
    stage = f"{pipeline.stage_name}, stage {place.stage + 1} of {len(stages)}"
    title = f"{stage} · {pipeline.id} {pipeline.start.title}"
    note = f"Or type {answers(pipeline)}."
    if place.card == "qa":
        choices = [("approve", "retry"), ("approve-session", "accept anyway"), ("deny", "stop")]
        return Question(title, text_blocks(place.note, "warning"), note, choices)
    summary = list(MarkdownBlocks().of(pipeline.results[place.stage].output))
    summary[0].gap = False
    choices = [("approve", "approve"), ("approve-session", "modify"), ("deny", "stop")]
    return Question(title, summary, note, choices)


def _about_hold(node: AgentNode) -> Question:
    hold, step, who = next(iter(node.holds.values())), node.held_step(), node.name
    if hold.cause == "budget":
        choices = [("approve", "extend"), ("approve-session", "redirect"), ("deny", "stop it")]
        return Question(
            f"{who} is at a cap", text_blocks(hold.reason, "warning"), "Its work is kept.", choices
        )
    choices = [("continue", "continue"), ("step", "step"), ("edit", "edit")]
    if isinstance(step, ToolStep) and hold.when == "before":
        body, choices = call_blocks(step, 0), [*choices, ("skip", "")]
    elif step and hold.when == "after":
        body = text_blocks(step.output if isinstance(step, ToolStep) else step.error or step.text)
    else:
        body = text_blocks("Its request is ready, and has not been sent.")
    return Question(
        f"{who} is {hold_text(node)}", body, hold.reason, [*choices, ("swarm", "inspect")]
    )


def _question(subject: Subject, session: Session) -> Question:
    if isinstance(subject, Pipeline):
        return _about_stage(subject)
    asked = (
        _about_hold(subject) if isinstance(subject, AgentNode) else _about_call(subject, session)
    )
    return (
        replace(asked, title=f"{session.access.name}: {asked.title}") if session.access else asked
    )


def _state_of(subject: Subject | None) -> object:
    if isinstance(subject, AgentNode):
        step = subject.held_step()
        edits = (
            (step.edited_arguments, step.edited_output)
            if isinstance(step, ToolStep)
            else step and step.text
        )
        return tuple(subject.holds.values()), edits
    return subject.place if isinstance(subject, Pipeline) else None


class _Choices(Canvas):
    question: Question | None = None

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        if not self.question:
            return []
        note = Line(shortened([(one_line(self.question.note), palette.muted)], width))
        return [note, *buttons([self.app.button(*each) for each in self.question.choices], width)]


class ApprovalCard(Vertical):
    app: "OctituiApp"

    def __init__(self) -> None:
        super().__init__()
        self.body, self._choices = Document(), _Choices()
        self.subject: Subject | None = None
        self._answered_at = 0.0
        self._shown: object = None
        self.display = False

    def compose(self) -> ComposeResult:
        yield self.body
        yield self._choices

    def follow(self, waiting: list[Subject]) -> None:
        subject = self.subject = waiting[0] if waiting else None
        if (shown := (subject, _state_of(subject), self.screen.size)) != self._shown:
            self._shown, self.display = shown, bool(subject)
            if subject:
                self._show(_question(subject, self._session_of(subject)))
        more = ["pgdn: there is more"] * self.body.more_below
        more += [f"{len(waiting) - 1} more waiting"] * (len(waiting) > 1)
        if subject and (subtitle := " · ".join(more)) != (self.border_subtitle or ""):
            self.border_subtitle = subtitle

    def _session_of(self, subject: Subject) -> Session:
        if isinstance(subject, Pipeline):
            return self.app.session
        return self.app.session_of(subject.node if isinstance(subject, ToolStep) else subject)

    def _show(self, question: Question) -> None:
        width, height = self.screen.size
        tallest, needed = max(1, height // 2 - 3), 0
        for block in question.body:
            if (needed := needed + len(block.lines(width - 5, self.app.palette))) > tallest:
                break
        self.body.styles.height = min(needed, tallest)
        self.body.show(question.body)
        self.body.more_below = needed > tallest
        self._choices.question = question
        self._choices.redraw()
        self.border_title = Content(one_line(question.title))

    def answer(self, answer: Answer) -> None:
        subject = self.subject
        if not subject or time.monotonic() - self._answered_at < UNREAD_SECONDS:
            return
        self._answered_at, session = time.monotonic(), self._session_of(subject)
        if isinstance(subject, ToolStep):
            return session.answer(subject.node.id, subject.number, answer)
        if isinstance(subject, AgentNode):
            return self._answer_hold(session, subject, answer)
        is_qa = subject.place.card == "qa"
        words = {
            "once": "retry" if is_qa else "approve",
            "session": "accept" if is_qa else "",
            "no": "stop",
        }
        if decision := read_decision(word := words.get(answer, ""), subject):
            self.app.engine.drive_pipeline(session, word, subject, decision)
        elif answer == "session":
            self.app.desk.begin(f"/pipeline modify {subject.id} ")

    def _answer_hold(self, session: Session, node: AgentNode, answer: Answer) -> None:
        if answer == "once":
            self.app.engine.debugger.go_on(session, node.id, subtree=False)
        elif answer == "session":
            self.app.desk.begin(f"/steer {address(self.app, node)} ")
        elif answer == "no":
            session.stop(node.id)
