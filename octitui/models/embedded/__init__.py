"""The embedded model: llama.cpp in a child process, with weights from Hugging Face."""

from importlib.util import find_spec

from msgspec import Struct


class Offer(Struct, frozen=True):
    source: str
    title: str
    size: str
    note: str


OFFERS = (
    Offer(
        "unsloth/Qwen3.5-4B-GGUF",
        "Qwen3.5 4B",
        "2.7 GB",
        "Recommended without a key: good at tool calls for its size.",
    ),
    Offer(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "SmolLM2 1.7B",
        "3.4 GB",
        "Lighter to run. Simple requests only.",
    ),
    Offer(
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        "SmolLM2 360M",
        "0.7 GB",
        "Runs anywhere. For a first look, not for real work.",
    ),
)


def is_supported() -> bool:
    return find_spec("xllamacpp") is not None
