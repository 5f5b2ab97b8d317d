"""Why a model call failed, put so that the user knows the fix. Both routes end here."""

import re
import time
from dataclasses import dataclass

from octitui.config.secrets import Secrets
from octitui.display import one_line
from octitui.errors import OctituiError
from octitui.models.model import Model

LONGEST_RETRY_WAIT = 120
UNREACHABLE, CUT = 0, 1  # stand in for an HTTP status where there is none
_CONTEXT_FULL = re.compile(
    r"context.?(length|window|size|limit)|prompt is too long|too many tokens|input is too long"
    r"|maximum (number of tokens|prompt length)|reduce the length|request.?too.?large",
    re.I,
)
_WRONG_KEY = re.compile(
    r"api.?key.{0,12}(not valid|invalid)|(invalid|incorrect).{0,5}api.?key", re.I
)
_NO_MODEL = re.compile(
    r"model.{0,80}(not found|not exist)|(unknown|invalid|not a valid) model", re.I
)
_NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance)|credit balance|check your plan", re.I)


@dataclass
class CallFailedError(Exception):
    """A failure as a route saw it."""

    status: int
    message: str
    retry_after: str | None = None


class ModelError(OctituiError):
    def __init__(self, problem: str, fix: str, retry_in: float | None = None) -> None:
        """`retry_in` is None if trying again is useless, and 0 if the server named no time."""
        super().__init__(f"{problem} {fix}")
        self.problem, self.retry_in = problem, retry_in
        self.status: int | None = None  # as the route saw it


class ContextFullError(ModelError):
    pass


def explain(failure: CallFailedError, model: Model, secrets: Secrets) -> ModelError:
    error = _in_words(failure, model, secrets)
    error.status = failure.status
    return error


def _in_words(failure: CallFailedError, model: Model, secrets: Secrets) -> ModelError:
    status, provider = failure.status, model.provider
    said = one_line(secrets.mask(failure.message), 300).rstrip(".")
    other_model = "Pick another model with /model or -m."
    if "Provider NOT provided" in failure.message:
        fix = "Write it as provider/model, such as openai/gpt-6.2-sol or ollama_chat/llama3.2."
        return ModelError(f'The model "{model.name}" has no known provider.', fix)
    if status == UNREACHABLE:
        where = f" at {secrets.mask(re.sub('//[^/]*@', '//', model.url))}" if model.url else ""
        or_address = f", or correct {provider.bases[-1]}" if provider.bases else ""
        fix = f"Check that it is running and that you are online{or_address}."
        return ModelError(f"Cannot reach {provider.title}{where}.", fix, 0)
    if status == CUT:
        return ModelError(f"The reply from {model.name} was cut off: {said}.", "Try again.", 0)
    if status == 401 or _WRONG_KEY.search(said):
        problem = f"{provider.title} refused the key in {provider.key} ({said})."
        return ModelError(problem, secrets.how_to_change(provider.key))
    if status == 402 or _NO_CREDIT.search(said):
        return ModelError(f"{provider.title} wants payment ({said}).", "Add credit to the account.")
    if status == 413 or (status != 429 and _CONTEXT_FULL.search(said)):
        problem = f"The chat is too long for {model.name} ({said})."
        return ContextFullError(problem, "Use /clear, or pick a larger model with /model.")
    if status == 404 or _NO_MODEL.search(said):
        if provider.title == "Ollama":
            other_model = f"Run: ollama pull {model.name.partition('/')[2]}"
        return ModelError(f'{provider.title} has no model "{model.name}" ({said}).', other_model)
    problem = f"{provider.title} answered {status} ({said})."
    if status not in (408, 409, 429) and status < 500:
        return ModelError(problem, other_model)
    if (wait := _seconds(failure.retry_after)) > LONGEST_RETRY_WAIT:
        return ModelError(problem, f"It asks for a wait of {wait / 60:.0f} minutes. {other_model}")
    return ModelError(problem, "Try again soon, or pick another model with /model or -m.", wait)


def _seconds(retry_after: str | None) -> float:
    """Retry-After is a number of seconds or a date."""
    from email.utils import mktime_tz, parsedate_tz

    if retry_after and re.fullmatch(r"\s*\d+(\.\d+)?\s*", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after or "")
    return max(0.0, mktime_tz(date) - time.time()) if date else 0.0
