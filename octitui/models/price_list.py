"""Prices and context sizes, read from litellm's own list without importing litellm."""

import mmap
import re
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from octitui.journal.events import Usage

Listing = dict[str, Any]


def _entries() -> dict[str, msgspec.Raw]:
    """The list is over 5 MB, so it is read again for each new name instead of being kept."""
    spec = find_spec("litellm")
    assert spec and spec.origin
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return msgspec.json.decode(mapped, type=dict[str, msgspec.Raw])


@cache
def listing(name: str) -> Listing:
    """What litellm knows of a model: nothing, for one that it does not list."""
    entries = _entries()
    provider, _, bare = name.partition("/")
    for key in (name, bare):
        if key in entries:
            entry: Listing = msgspec.json.decode(entries[key])
            if (original := entry.get("alias_of")) in entries:
                entry = msgspec.json.decode(entries[original])
            if key == name or entry.get("litellm_provider", "").startswith(provider):
                return entry
    return {}


class _Kind(msgspec.Struct):
    litellm_provider: str = ""
    mode: str = ""
    supports_function_calling: Any = False
    deprecation_date: str = ""


def chat_models(providers: set[str]) -> dict[str, tuple[int, float, float]]:
    """These providers' current models that can call tools, with window and prices."""
    found, today = {}, date.today().isoformat()
    for name, raw in _entries().items():
        kind = msgspec.json.decode(raw, type=_Kind)
        usable = kind.mode in ("chat", "responses") and kind.supports_function_calling
        is_current = (kind.deprecation_date or "9") > today and not name.startswith("ft:")
        if usable and is_current and kind.litellm_provider in providers:
            prefix, entry = kind.litellm_provider + "/", msgspec.json.decode(raw)
            keys = "max_input_tokens", "input_cost_per_token", "output_cost_per_token"
            window, price_in, price_out = (entry.get(key) or 0 for key in keys)
            found[prefix + name.removeprefix(prefix)] = window, price_in, price_out
    return dict(sorted(found.items()))


def cost(prices: Listing, usage: Usage) -> float | None:
    if "input_cost_per_token" not in prices:
        return None
    tiers = re.findall(r"\binput_cost_per_token_above_(\d+)k_tokens\b", " ".join(prices))
    tier = max((int(size) for size in tiers if usage.input > int(size) * 1000), default=0)

    def price(key: str, default: float = 0.0) -> float:
        found = prices.get(f"{key}_above_{tier}k_tokens", prices.get(key))
        return default if found is None else float(found)

    plain = price("input_cost_per_token")
    return (
        (usage.input - usage.cached - usage.cache_written) * plain
        + usage.cached * price("cache_read_input_token_cost", plain)
        + usage.cache_written * price("cache_creation_input_token_cost", plain)
        + usage.output * price("output_cost_per_token")
    )
