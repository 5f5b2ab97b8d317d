"""The results of a skill's tests. An error says nothing of the skill, so it is counted apart."""

from dataclasses import dataclass, field
from statistics import mean, stdev
from typing import Any, Literal, NamedTuple

from octitui.agent.session import Session
from octitui.display import columns, duration, one_line, quantity
from octitui.journal.nodes import AgentNode

Kind = Literal["with", "without", "trigger"]
TITLES: dict[Kind, str] = {"with": "With the skill", "without": "Without it", "trigger": "Triggers"}


class Check(NamedTuple):
    text: str
    passed: bool
    evidence: str = ""
    is_judged: bool = False  # by a model, and not by a scorer

    def __str__(self) -> str:
        evidence = f": {one_line(self.evidence)}" * bool(self.evidence)
        return f"{one_line(self.text)}{' (judged by a model)' * self.is_judged}{evidence}"


@dataclass(eq=False)
class Trial:
    kind: Kind
    case: str
    prompt: str
    repeat: int
    session: Session | None = None
    checks: list[Check] = field(default_factory=list)
    error: str = ""
    triggered: bool = False
    tokens: int = 0
    seconds: float = 0
    is_done: bool = False

    @property
    def label(self) -> str:
        name = f"case {self.case} {self.kind} it"
        name = f"“{one_line(self.prompt, 50)}”" if self.kind == "trigger" else name
        return f"{name}, run {self.repeat + 1}"

    @property
    def node(self) -> AgentNode | None:
        return self.session.state.turns[-1] if self.session and self.session.state.turns else None

    @property
    def outcome(self) -> Literal["", "pass", "miss", "error"]:
        if not self.is_done:
            return ""
        if self.error or not self.checks:
            return "error"
        return "pass" if all(check.passed for check in self.checks) else "miss"

    @property
    def faults(self) -> list[str]:
        return (
            [self.error] if self.error else [f"Not met: {c}" for c in self.checks if not c.passed]
        )


class Summary(NamedTuple):
    passes: int
    misses: int
    errors: int
    rate: float | None  # of the runs that had no error
    spread: float  # the standard deviation of that rate over the repeats
    tokens: int  # of one run
    seconds: float


@dataclass
class Results:
    skill: str
    trials: list[Trial]

    def summary(self, kind: Kind) -> Summary:
        own = [trial for trial in self.trials if trial.kind == kind]
        graded = [trial for trial in own if trial.outcome in ("pass", "miss")]
        passes, errors = (sum(t.outcome == each for t in own) for each in ("pass", "error"))
        if not graded:
            return Summary(0, 0, errors, None, 0, 0, 0)
        rates = [
            mean(trial.outcome == "pass" for trial in graded if trial.repeat == repeat)
            for repeat in {trial.repeat for trial in graded}
        ]
        return Summary(
            *(passes, len(graded) - passes, errors, passes / len(graded)),
            float(stdev(rates)) if rates[1:] else 0,
            round(mean(trial.tokens for trial in graded)),
            mean(trial.seconds for trial in graded),
        )

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind in TITLES if any(trial.kind == kind for trial in self.trials)]

    @property
    def notable(self) -> list[Trial]:
        """A miss without the skill is what the skill is there for."""
        is_wrong = {"with": ("miss", "error"), "trigger": ("miss", "error"), "without": ("error",)}
        return [trial for trial in self.trials if trial.outcome in is_wrong[trial.kind]]

    def passes(self, least_rate: float = 1) -> bool:
        own = [self.summary(kind) for kind in self.kinds if kind != "without"]
        return all(not each.errors and (each.rate or 0) >= least_rate for each in own)

    def table(self, brief: bool = False) -> str:
        """`brief` is for a narrow screen."""
        rows = [["", "Pass rate", "Pass", "Miss", "Error", "Tokens", "Time"]]
        for kind in self.kinds:
            each = self.summary(kind)
            rate = "–" if each.rate is None else f"{each.rate:.0%} ± {each.spread:.0%}"
            costs = quantity(each.tokens), duration(each.seconds)
            rows.append([TITLES[kind], rate, *map(str, each[:3]), *costs])
        if brief:
            facts = "{0}: {1} · {6}\n  {2} pass, {3} miss, {4} error · {5} tokens"
            rows = [[facts.format(*row)] for row in rows[1:]]
        is_judged = any(check.is_judged for trial in self.trials for check in trial.checks)
        return columns(rows) + "\nSentences were judged by a model." * is_judged

    def as_data(self) -> dict[str, Any]:
        runs = [
            {name: getattr(trial, name) for name in ("kind", "case", "repeat", "outcome", "error")}
            | {"tokens": trial.tokens, "seconds": round(trial.seconds, 3)}
            | {"session": trial.session and trial.session.id}
            | {"checks": [check._asdict() for check in trial.checks]}
            for trial in self.trials
        ]
        summary = {kind: self.summary(kind)._asdict() for kind in self.kinds}
        return {"skill": self.skill, "summary": summary, "runs": runs}
