"""The providers that we know by name. The names and variables are litellm's."""

from msgspec import Struct


class Provider(Struct, frozen=True):
    title: str
    key: str
    bases: tuple[str, ...]
    url: str = ""
    speaks_openai: bool = False
    needs_key: bool = True
    suggested: str = ""


OLLAMA, EMBEDDED = "ollama_chat", "local"
PROVIDERS = {
    "anthropic": Provider(
        "Anthropic",
        "ANTHROPIC_API_KEY",
        ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
        suggested="claude-sonnet-5-5",
    ),
    "openai": Provider(
        "OpenAI",
        "OPENAI_API_KEY",
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        "https://api.openai.com/v1",
        speaks_openai=True,
        suggested="gpt-6.2-sol",
    ),
    "gemini": Provider(
        "Gemini", "GEMINI_API_KEY", ("GEMINI_API_BASE",), suggested="gemini-flash-latest"
    ),
    "openrouter": Provider(
        "OpenRouter",
        "OPENROUTER_API_KEY",
        ("OPENROUTER_API_BASE",),
        "https://openrouter.ai/api/v1",
        speaks_openai=True,
        suggested="openai/gpt-6.2-sol",
    ),
    "mistral": Provider(
        "Mistral", "MISTRAL_API_KEY", ("MISTRAL_API_BASE",), suggested="mistral-large-latest"
    ),
    "deepseek": Provider(
        "DeepSeek", "DEEPSEEK_API_KEY", ("DEEPSEEK_API_BASE",), suggested="deepseek-v4-pro"
    ),
    "groq": Provider("Groq", "GROQ_API_KEY", ("GROQ_API_BASE",), suggested="openai/gpt-oss-120b"),
    "xai": Provider("xAI", "XAI_API_KEY", ("XAI_API_BASE",), suggested="grok-latest"),
    "hosted_vllm": Provider(
        "vLLM", "HOSTED_VLLM_API_KEY", ("HOSTED_VLLM_API_BASE",), "", True, needs_key=False
    ),
    "lm_studio": Provider(
        "LM Studio",
        "LM_STUDIO_API_KEY",
        ("LM_STUDIO_API_BASE",),
        "http://127.0.0.1:1234/v1",
        speaks_openai=True,
        needs_key=False,
    ),
    "litellm_proxy": Provider(
        "The LiteLLM proxy",
        "LITELLM_PROXY_API_KEY",
        ("LITELLM_PROXY_API_BASE",),
        speaks_openai=True,
        needs_key=False,
    ),
    OLLAMA: Provider(
        "Ollama", "OLLAMA_API_KEY", ("OLLAMA_API_BASE",), "http://localhost:11434", needs_key=False
    ),
    EMBEDDED: Provider("The embedded model", "", (), speaks_openai=True, needs_key=False),
}
# Other variables from which litellm takes a provider's credentials.
OTHER_KEYS = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN",),
    "gemini": ("GOOGLE_API_KEY",),
    "openrouter": ("OR_API_KEY",),
}


def provider_named(name: str) -> Provider:
    """Any other provider is left to litellm, which also knows how it signs in."""
    prefix = name.upper()
    other = Provider(
        name or "litellm", f"{prefix}_API_KEY", (f"{prefix}_API_BASE",), needs_key=False
    )
    return PROVIDERS.get(name, other)
