"""Reads the model, key and address that OpenClaw uses. Its files are never written to."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from octitui.config.files import read_text
from octitui.errors import OctituiError
from octitui.models.providers import OLLAMA, PROVIDERS, provider_named

_OUR_NAMES = {
    "google": "gemini",
    "ollama": OLLAMA,
    "vllm": "hosted_vllm",
    "lmstudio": "lm_studio",
    "litellm": "litellm_proxy",
}


class Imported(NamedTuple):
    model: str  # "" if it names none for the provider whose key was found
    prefix: str
    key: str
    url: str

    @property
    def variables(self) -> dict[str, str]:
        provider = provider_named(self.prefix)
        found = {provider.key: self.key, provider.bases[-1]: self.url}
        return {name: value for name, value in found.items() if value}


def _read(path: Path) -> Any:
    import json5

    try:
        return json5.loads(read_text(path) or "{}")
    except (ValueError, RecursionError) as error:
        line = (re.findall(r":(\d+)", str(error)) or ["1"])[0]  # its message may quote a key
        raise OctituiError(
            f"{path}:{line}: This is not JSON. Mend it, or let OpenClaw write it anew."
        ) from error


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def read_openclaw(folder: Path) -> Imported:
    settings, agent = _read(folder / "openclaw.json"), folder / "agents/main/agent"
    primary = _at(settings, "agents", "defaults", "model")
    primary = _at(primary, "primary") or primary
    name, _, model = primary.partition("/") if isinstance(primary, str) else ("", "", "")
    auth = _read(agent / "auth-profiles.json")
    profiles = _at(auth, "profiles")
    usable = {
        label: each
        for label, each in (profiles.items() if isinstance(profiles, dict) else ())
        if isinstance(_at(each, "key"), str) and each["key"] and each.get("type") != "oauth"
        if re.fullmatch(r"[\w-]+", str(each.get("provider")))
    }
    own = [each for each in usable.values() if each["provider"] == name]
    preferred = [each for each in own if each is usable.get(str(_at(auth, "lastGood", name)))]
    profile = next(iter([*preferred, *own, *usable.values()]), None)
    if profile and profile["provider"] != name:
        name, model = profile["provider"], ""
    if not (profile or model) or not re.fullmatch(r"[\w-]+", name):
        raise OctituiError(f"OpenClaw has no model or key in {folder}. Run: octitui onboard")
    listed = _at(_read(agent / "models.json"), "providers", name) or _at(
        settings, "models", "providers", name
    )
    url, prefix = str(_at(listed, "baseUrl") or ""), _OUR_NAMES.get(name, name.replace("-", "_"))
    if url and prefix not in PROVIDERS:  # a provider of the user's own making
        prefix = "anthropic" if _at(listed, "api") == "anthropic-messages" else "hosted_vllm"
    url = url.rstrip("/").removesuffix("/v1") if prefix in (OLLAMA, "anthropic") else url
    model = model or provider_named(prefix).suggested
    return Imported(model and f"{prefix}/{model}", prefix, profile["key"] if profile else "", url)
