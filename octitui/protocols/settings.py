"""The fields of a thread that a value's name may stand for, and what each may be."""

import math
import re
from collections.abc import Callable
from typing import Any

_MODEL = re.compile(r"[\w.-]+/\S+")
_LITELLM_NAMES = {"google": "gemini", "x-ai": "xai", "vercel": "vercel_ai_gateway"}


def model_name(written: Any) -> str:
    """As litellm calls it."""
    if not (isinstance(written, str) and _MODEL.fullmatch(written)):
        raise ValueError("Write it as provider/model-id, such as anthropic/claude-sonnet-4-5.")
    provider, _, model = written.partition("/")
    return f"{_LITELLM_NAMES.get(provider.lower(), provider.lower())}/{model}"


def _number(written: Any) -> float:
    try:
        return math.nan if isinstance(written, bool) else float(written)
    except (TypeError, ValueError):
        return math.nan


def _steps(written: Any) -> int:
    if not ((number := _number(written)).is_integer() and 1 <= number <= 1000):
        raise ValueError("Write a whole number from 1 to 1000.")
    return int(number)


def _temperature(written: Any) -> float | None:
    if str(written).lower() == "off":
        return None
    if not 0 <= (number := _number(written)) <= 2:
        raise ValueError("Write a number from 0 to 2, or off.")
    return number


def _one_of(*choices: str) -> Callable[[Any], str]:
    def read(written: Any) -> str:
        if str(written).lower() not in choices:
            raise ValueError(f"Use one of: {', '.join(choices)}.")
        return str(written).lower()

    return read


# By the field's name in Python and in YAML. A reader raises ValueError with the fix.
READERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("model", "model"): model_name,
    ("backup_model", "backupModel"): model_name,
    ("image_model", "imageModel"): model_name,
    ("max_steps", "maxSteps"): _steps,
    ("temperature", "temperature"): _temperature,
    ("thinking", "thinking"): _one_of("low", "medium", "high", "max", "off"),
    ("speed", "speed"): _one_of("standard", "fast"),
}
