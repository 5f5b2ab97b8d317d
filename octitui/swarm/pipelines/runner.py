"""Moves a pipeline on until it ends or needs the user. Each move is in the journal.

Nothing waits in memory for a card's answer, so a card outlives the process by itself.
"""

import asyncio
from functools import partial
from typing import Any

import msgspec

from octitui.agent.loop import Agent
from octitui.agent.session import Session
from octitui.agent.tool import ToolError
from octitui.display import count
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode, Pipeline
from octitui.swarm.children import Children
from octitui.swarm.pipelines import handover
from octitui.swarm.pipelines.cards import Decision
from octitui.swarm.pipelines.plans import Plan


def move(session: Session, pipeline: Pipeline, status: e.PipelineStatus, **changes: Any) -> None:
    kept: dict[str, Any] = {"stage": pipeline.place.stage, "retries": pipeline.place.retries}
    if status in ("paused", "failed"):
        kept["feedback"] = pipeline.place.feedback
    session.record(e.PipelineMoved(pipeline.id, status, **(kept | changes)))
    session.journal.set_cards(session.id, len(session.state.cards))


class Run:
    def __init__(self, children: Children, driver: Agent, pipeline: Pipeline) -> None:
        self._children, self._driver, self._pipeline = children, driver, pipeline
        self._plan = msgspec.convert(pipeline.start.plan, Plan)
        self._move = partial(move, driver.session, pipeline)

    def decide(self, decision: Decision) -> None:
        place = self._pipeline.place
        if decision.choice == "stop":
            self._move("cancelled")
        elif decision.choice == "approve":
            accepted = (
                f"Accepted although QA failed. {place.feedback}" if place.card == "qa" else ""
            )
            self._go_on(note=accepted)
        else:
            wish = f"The user asks for this change:\n{decision.text}" if decision.text else ""
            stage = self._plan.retry_target(place.stage) if place.card == "qa" else place.stage
            feedback = f"{place.feedback}\n\n{wish}".strip()
            self._move("running", stage=stage, feedback=feedback, retries=0)

    def _go_on(self, result: str = "", note: str = "") -> None:
        following = self._pipeline.place.stage + 1
        status: e.PipelineStatus = "running" if following < len(self._plan.stages) else "completed"
        is_qa = self._plan.stages[following - 1].stage_type == "qa_validation"
        retries = 0 if is_qa else self._pipeline.place.retries
        if note and status == "running":
            self._driver.session.notice(note, "warning")
        self._move(status, stage=following, result=result, retries=retries, note=note)

    async def advance(self) -> None:
        pipeline, session = self._pipeline, self._driver.session
        if pipeline.place.status in ("paused", "failed"):
            self._move("running", feedback=pipeline.place.feedback)
        try:
            while pipeline.place.status == "running":
                await session.commit()
                node = await self._run_stage(pipeline.place.stage)
                if pipeline.place.status == "running":  # /pipeline stop may have come meanwhile
                    self._take_result(node)
        except ToolError as error:  # a role or a model has gone since the pipeline began
            self._move("failed", note=str(error))
        except (asyncio.CancelledError, Exception):
            if pipeline.place.status == "running":
                self._move("paused")
            raise
        await session.commit()

    async def _run_stage(self, position: int) -> AgentNode:
        plan, stage = self._plan, self._plan.stages[position]
        work = self._children.assign(
            self._driver, stage.role, stage.topic, stage.model, plan.scorers_of(stage)
        )
        task, parts = handover.brief(self._pipeline, plan, position)
        review = None
        if stage.stage_type == "qa_validation":
            review = partial(handover.review_verdict, work.scorers)
            self._note_self_review(position, work.lane.primary)
        placement = {"stage": (self._pipeline.id, position), "label": stage.name}
        return await self._children.run(
            self._driver,
            work,
            task,
            parts,
            placement,
            review=review,
            earlier=self._pipeline.fresh_attempts,
        )

    def _note_self_review(self, position: int, model: str) -> None:
        author = self._pipeline.results.get(self._plan.retry_target(position))
        is_first = not any(
            node.start.stage == (self._pipeline.id, position) for node in self._pipeline.attempts
        )
        if is_first and author and author.model == model:
            self._driver.session.notice(
                f"QA uses {model}, which also did the work, so it may miss the same faults. "
                "For a second opinion, run /lane verify <model>."
            )

    def _take_result(self, node: AgentNode) -> None:
        stage = self._plan.stages[self._pipeline.place.stage]
        verdict = (
            handover.read_verdict(node.output) if stage.stage_type == "qa_validation" else None
        )
        if node.status == "cancelled":
            self._move("paused")
        elif (
            verdict
            and node.status in ("ok", "contract_failed")
            and (node.error or not verdict.passed)
        ):
            self._send_back(node, verdict)
        elif node.status != "ok":
            self._move("failed", note=f"{node.status}: {node.error.removeprefix('stale: ')}")
        else:
            unchecked = handover.in_words(verdict.what_i_did_not_check) if verdict else ""
            note = f"QA did not check: {unchecked}" if unchecked else ""
            if stage.requires_approval and self._waits_for_user(node):
                self._ask("approval", result=node.id, note=note)
            else:
                self._go_on(node.id, note)

    def _waits_for_user(self, node: AgentNode) -> bool:
        replay, approvals = self._driver.session.replay, self._driver.gate.approvals
        if replay and not replay.is_live(node):
            return replay.had_card_after(node)
        return approvals.attended or not approvals.says_yes(self._driver.session)

    def _send_back(self, node: AgentNode, verdict: handover.Verdict) -> None:
        place, plan = self._pipeline.place, self._plan
        found = [handover.in_words(verdict.issues), handover.in_words(verdict.feedback), node.error]
        feedback = "\n".join(["QA found:", *filter(None, found)])
        if place.retries >= plan.max_retries:
            note = f"QA still fails after {count(place.retries + 1, 'attempt')}. {feedback}"
            return self._ask("qa", result=node.id, feedback=feedback, note=note)
        target, retries = plan.retry_target(place.stage), place.retries + 1
        back = f"Back to {plan.stages[target].name}: retry {retries} of {plan.max_retries}."
        self._driver.session.notice(f"QA failed. {back}", "warning")
        self._move("running", stage=target, result=node.id, feedback=feedback, retries=retries)

    def _ask(self, card: str, **changes: Any) -> None:
        self._move("awaiting_approval", card=card, **changes)
        self._driver.setup.narrate("approval_request", stage=self._pipeline.stage_name)
