"""The fold over a session's events. A live run and an old one go through this same code."""

from itertools import count
from typing import Any

from msgspec import json
from msgspec.structs import replace

from octitui.journal import events as e
from octitui.journal.display_modes import has_a_row, is_shown
from octitui.journal.nodes import (
    AgentNode,
    Conversation,
    Entry,
    Message,
    ModelStep,
    Pipeline,
    Spend,
    ToolStep,
)

# A root's node stands for the end of its turn. Any other node is a pipeline's stage.
TimelineItem = Entry | e.Noticed | AgentNode
_OF_MODEL_STEP = e.TextStreamed, e.ModelFinished, e.ModelRetried, e.ModelFailed
_OF_TOOL_STEP = (
    e.ToolStarted,
    e.ToolFinished,
    e.CommandStarted,
    e.ApprovalRequested,
    e.ApprovalAnswered,
    e.ResultRequested,
)


class SessionState:
    def __init__(self) -> None:
        self.turns: list[AgentNode] = []
        self.agents: dict[str, AgentNode] = {}
        self.conversation = Conversation()
        self.timeline: list[TimelineItem] = []  # what the chat shows
        self.parts: list[e.PartStored] = []
        self.part_numbers: dict[tuple[str, str], int] = {}
        self.model_steps: list[ModelStep] = []
        self.asking: list[ToolStep] = []
        self.awaited: list[ToolStep] = []  # their results must come from the user or a client
        self.protocol: e.ProtocolChosen | None = None
        self.values: dict[str, Any] = {}
        self.spend = Spend()
        self.pipelines: dict[str, Pipeline] = {}
        self.exposures: dict[e.Exposure, str] = {}
        self.model: str | None = None
        self.pinned_skills: tuple[str, ...] = ()
        self.origin: e.Forked | None = None
        self.restorations: list[e.FilesRestored] = []
        self.held: list[AgentNode] = []
        self.last_at = 0.0
        self.waiting_for = ""  # outside any turn, such as a model that is loading

    @property
    def cards(self) -> list[Pipeline]:
        """The pipelines that wait for the user."""
        return [each for each in self.pipelines.values() if each.place.card]

    def unused_name(self) -> str:
        return next(f"n{n}" for n in count(len(self.agents) + 1) if f"n{n}" not in self.agents)

    def setting_of(self, node: AgentNode) -> e.Setting:
        part = node.root.start.setting
        return e.Setting() if part is None else json.decode(self.parts[part].text, type=e.Setting)

    def apply(self, event: e.Event) -> None:
        self.last_at = event.at
        if node := self.agents.get(event.agent):
            node.active_at = event.at
        # Nearly all events are about a step, so those skip the slower `match`.
        if isinstance(event, _OF_MODEL_STEP):
            step = self.agents[event.agent].steps[event.step]
            assert isinstance(step, ModelStep)
            self._apply_to_model_step(step, event)
        elif isinstance(event, _OF_TOOL_STEP):
            step = self.agents[event.agent].steps[event.step]
            assert isinstance(step, ToolStep)
            self._apply_to_tool_step(step, event)
        elif isinstance(event, e.ModelStarted):
            self._start_model_step(self.agents[event.agent], event)
        else:
            self._apply_to_session(event)

    def _apply_to_session(self, event: e.Event) -> None:
        match event:
            case e.FilesRestored():
                self.restorations.append(event)
            case e.Forked():
                self.origin = event
            case e.PartStored():
                self.parts.append(event)
                self.part_numbers[event.source, event.text] = event.part
            case e.Noticed():
                self._add_notice(event)
            case e.Progressed(agent=""):
                self.waiting_for = event.text
            case e.ModelChosen():
                self.model = event.model
            case e.ProtocolChosen():
                self.protocol = event
            case e.ValueSet():
                owner = self.agents[event.agent] if event.agent else self
                owner.values[event.name] = event.value
            case e.SkillsPinned():
                self.pinned_skills = event.skills
            case e.Exposed():
                self.exposures.setdefault(event.kind, event.source)
            case e.HistoryCompacted():
                self._compact(event)
            case e.PipelineStarted():
                place = e.PipelineMoved(event.pipeline, "running", 0)
                self.pipelines[event.pipeline] = Pipeline(event, place)
            case e.PipelineMoved():
                self._move_pipeline(self.pipelines[event.pipeline], event)
            case e.AgentStarted():
                self._start_agent(event)
            case _:
                self._apply_to_agent(self.agents[event.agent], event)

    def _apply_to_agent(self, node: AgentNode, event: e.Event) -> None:
        match event:
            case e.Held() | e.Released():
                self._hold(node, event)
            case e.StepEdited():
                _edit(node.steps[event.step], event)
            case e.BudgetExtended():
                for each in node.lineage():
                    each.extensions[event.unit] = each.extensions.get(event.unit, 0) + event.amount
            case e.Resumed():
                self._resume(node, event)
            case e.MessageWithdrawn():
                kept = (each for each in node.conversation.history if each not in node.said_by_user)
                node.conversation.history = list(kept)
            case e.PromptSet():
                node.conversation.prompt = event
            case e.CallAdded():
                node.steps.append(added := ToolStep(node, len(node.steps), event.call, by=event.by))
                self._show(node, added)
            case e.MessageAdded():
                node.objections += event.by == "review"
                about = event.parts, event.role, event.shown, event.files, event.at
                self._add_message(node, Message(event.text, event.by, *about), event.thread)
            case e.Progressed():
                node.waiting_for = event.text
            case e.AgentFinished():
                self._finish_agent(node, event)

    def _hold(self, node: AgentNode, event: e.Held | e.Released) -> None:
        if isinstance(event, e.Released):
            node.holds.pop(event.step, None)
        else:
            node.holds[event.step] = event
        is_before_call = len(node.steps) in node.holds and node.conversation.prompt
        node.next_request = _next_model_step(node, node.model) if is_before_call else None
        self._set_clocks(node, event.at)

    def _set_clocks(self, changed: AgentNode, at: float) -> None:
        self.held = [node for node in dict.fromkeys([*self.held, changed]) if node.holds]
        for node in changed.lineage():
            working = [child for child in node.children if child.status == "running"]
            is_idle = all(child.idle_since for child in working) if working else bool(node.holds)
            if node.idle_since and not is_idle:
                node.idle_seconds += at - node.idle_since
            node.idle_since = (node.idle_since or at) if is_idle else None

    def _resume(self, root: AgentNode, event: e.Resumed) -> None:
        for step in self.asking:
            step.status = "pending"
        self.asking = []
        for node in reversed([node for node in root.subtree() if node.status == "running"]):
            node.holds, node.next_request, node.active_at = {}, None, event.at
            self._set_clocks(node, event.cut_at)
            node.idle_seconds += event.at - event.cut_at

    def _add_notice(self, notice: e.Noticed) -> None:
        """Narration goes above the calls that have yet to begin, since it announces them."""
        place = len(self.timeline)
        for index in reversed(range(place if notice.level == "narration" else 0)):
            item = self.timeline[index]
            if not isinstance(item, ToolStep | e.Noticed):
                break
            if isinstance(item, ToolStep) and not (item.children or item.ended_at):
                place = index
        self.timeline.insert(place, notice)

    def _show(self, node: AgentNode, item: TimelineItem) -> None:
        if not node.parent or (node.start.block and is_shown(node, item)):
            self.timeline.append(item)

    def thread(self, owner: AgentNode, name: str) -> Conversation:
        """One of a trigger's or a worker's threads."""
        if name == "main" and not owner.parent:
            return self.conversation
        return owner.threads.setdefault(name, Conversation())

    def _conversation_for(self, parent: AgentNode, event: e.AgentStarted) -> Conversation:
        if not (event.block and (name := event.block.thread)):
            return Conversation()
        if event.role == "start-thread":
            parent.threads.pop(name, None)
        thread = self.thread(parent, name)
        is_aside = event.block.independent and thread is self.conversation
        return Conversation(thread.history[:]) if is_aside else thread

    def _start_agent(self, event: e.AgentStarted) -> None:
        parent = self.agents[event.parent] if event.parent else None
        conversation = self._conversation_for(parent, event) if parent else self.conversation
        node = AgentNode(event, parent, conversation, event.model, started_at=event.at)
        node.active_at = event.at
        self.agents[node.id] = node
        (parent.children if parent else self.turns).append(node)
        if parent and event.spawn_step is not None:
            spawn = parent.steps[event.spawn_step]
            assert isinstance(spawn, ToolStep)
            spawn.children += (node,)
        if event.stage:
            self.pipelines[event.stage[0]].attempts.append(node)
            self.pipelines[event.stage[0]].fresh_attempts.append(node)
            self.timeline.append(node)
        if event.block:
            if has_a_row(node):
                self.timeline.append(node)
        elif event.trigger and event.trigger.name == "user-message":
            pass  # its handler adds the message
        elif event.is_command:
            self.timeline.append(Message(event.task, "user"))
        else:
            self._add_message(node, Message(event.task, "user", event.parts, at=event.at))

    def _move_pipeline(self, pipeline: Pipeline, event: e.PipelineMoved) -> None:
        pipeline.place, pipeline.fresh_attempts = event, []
        if (node := self.agents.get(event.result)) and node.start.stage:
            pipeline.results[node.start.stage[1]] = node

    def _compact(self, event: e.HistoryCompacted) -> None:
        conversation = self.agents[event.agent].conversation if event.agent else self.conversation
        summary: list[Entry] = [Message(event.summary, "engine")] if event.summary else []
        # A new list: earlier steps still refer to the old one.
        conversation.history = summary + conversation.history[event.dropped :]
        conversation.last_usage = None

    def _add_message(self, node: AgentNode, message: Message, thread: str = "") -> None:
        conversation = self.thread(node, thread) if thread else node.conversation
        history = conversation.history
        last = history[-1] if history else None
        # A message that is sent again after a failure is one message to the model.
        if isinstance(last, Message) and _content(last) == _content(message):
            history = conversation.history = history[:-1]
        history.append(message)
        if message.by == "user":
            node.said_by_user.append(message)
            self._show(node, message)

    def _finish_agent(self, node: AgentNode, event: e.AgentFinished) -> None:
        node.status, node.error, node.ended_at = event.status, event.error, event.at
        node.waiting_for, node.given_output = "", event.output
        history = node.conversation.history
        # A file that the provider refused would otherwise fail every later turn too.
        unanswered = history[-1].parts if history and isinstance(history[-1], Message) else ()
        if event.status == "provider_error" and any(self.parts[n].media for n in unanswered):
            node.conversation.history = history[:-1]
        for step in node.steps:
            if step.ended_at is not None:
                continue
            step.ended_at = event.at
            if isinstance(step, ModelStep):
                step.status = "error"
            else:
                step.status = "interrupted" if step.status == "running" else "skipped"
        self.asking = [step for step in self.asking if step.node is not node]
        self.awaited = [step for step in self.awaited if step.node is not node]
        node.holds, node.next_request = {}, None
        if self.held:
            self._set_clocks(node, event.at)
        if not node.parent:
            self.timeline.append(node)

    def _start_model_step(self, node: AgentNode, event: e.ModelStarted) -> None:
        step = _next_model_step(node, event.model, event.aside)
        step.status, step.started_at, step.edited_request = "running", event.at, event.edited
        node.steps.append(step)
        self.model_steps.append(step)
        node.waiting_for = ""
        if not step.is_aside:
            node.model = event.model
            self._show(node, step)

    def _apply_to_model_step(self, step: ModelStep, event: e.Event) -> None:
        step.node.waiting_for = ""
        match event:
            case e.TextStreamed():
                step.text += event.text
                step.thinking += event.thinking
            case e.ModelRetried():
                step.text = step.thinking = ""
                step.retries += 1
                step.node.waiting_for = f"retry {step.retries} in {event.wait:g}s: {event.reason}"
            case e.ModelFailed():
                step.status, step.error, step.ended_at = "error", event.error, event.at
                step.text, step.error_status = event.text, event.status
                if step.text and not step.is_aside:
                    step.node.conversation.history.append(step)
            case e.ModelFinished():
                step.status, step.ended_at, step.replayed = "ok", event.at, event.replayed
                self._take_reply(step, event.reply)

    def _take_reply(self, step: ModelStep, reply: e.Reply) -> None:
        node, history = step.node, step.node.conversation.history
        step.reply, step.text, step.thinking = reply, reply.text, reply.thinking
        for spend in (self.spend, *(each.spend for each in node.lineage())):
            if not step.replayed:
                spend.add(reply.usage)
        if step.is_aside:
            return
        node.conversation.last_usage = reply.usage
        if reply.text.strip() or reply.calls or step.provider_fields.get("server_tool_calls"):
            history.append(step)
        # Each call gets its place in the history now, so no crash can leave one unanswered.
        for call in reply.calls:
            tool_step = ToolStep(node, len(node.steps), call)
            node.steps.append(tool_step)
            history.append(tool_step)
            step.calls.append(tool_step)
            self._show(node, tool_step)

    def _apply_to_tool_step(self, step: ToolStep, event: e.Event) -> None:
        if step.status == "asking":
            self.asking.remove(step)
            step.status = "pending"
        match event:
            case e.ApprovalRequested():
                step.status, step.approval = "asking", event
                self.asking.append(step)
            case e.ToolStarted():
                step.status, step.started_at = "running", event.at
            case e.CommandStarted():
                step.command = event
            case e.ResultRequested():
                step.request = event
                self.awaited.append(step)
                self._reveal(step)
            case e.ToolFinished():
                self.awaited = [each for each in self.awaited if each is not step]
                if event.files:
                    self._reveal(step)
                step.status, step.result, step.ended_at = event.outcome, event, event.at
                step.node.conversation.seen |= event.seen
                if event.changed and step.node.parent and not event.files:
                    self.timeline.append(step)

    def _reveal(self, step: ToolStep) -> None:
        """However a call is displayed, the user must see its files and its question."""
        if step.node.parent and step not in self.timeline[-100:]:
            self.timeline.append(step)

    def endings(self, at: float) -> list[e.Event]:
        """The events that close what a dead process left open, children first."""
        closing: list[e.Event] = []
        for node in reversed(list(self.turns[-1].subtree()) if self.turns else []):
            if node.status != "running":
                continue
            if isinstance(step := node.current_step, ModelStep):
                closing.append(
                    e.ModelFailed(step.number, "Interrupted.", step.text, agent=node.id, at=at)
                )
            closing.append(e.AgentFinished("interrupted", agent=node.id, at=at))
        for pipeline in self.pipelines.values():
            if pipeline.place.status == "running":
                closing.append(replace(pipeline.place, status="paused", result="", at=at))
        return closing


def _content(message: Message) -> object:
    return message.text, message.parts, message.role


def _next_model_step(
    node: AgentNode, model: str, aside: tuple[e.PromptSet, str] | None = None
) -> ModelStep:
    prompt, history = node.conversation.prompt, node.conversation.history
    if aside:
        prompt, history = aside[0], [Message(aside[1], "engine")]
    assert prompt
    number, length = len(node.steps), len(history)
    return ModelStep(node, number, model, prompt, history, length, "pending", is_aside=bool(aside))


def _edit(step: ModelStep | ToolStep, event: e.StepEdited) -> None:
    if isinstance(step, ModelStep):
        step.text = event.text
    elif event.what == "arguments":
        step.edit_arguments(event.text)
    else:
        step.edited_output = event.text
