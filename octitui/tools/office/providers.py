"""What each provider needs before its tools are offered. Its code is loaded on first use."""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from octitui.agent.toolbox import Family
from octitui.config.store import Config
from octitui.errors import SetupError, suggest
from octitui.models.http import Http
from octitui.tools.documents.reader import DocumentReader
from octitui.tools.office.actions import office_tools

if TYPE_CHECKING:
    from octitui.tools.office.account import Account

GOOGLE_SECRET, GOOGLE_TOKEN = "GOOGLE_CLIENT_SECRET", "GOOGLE_REFRESH_TOKEN"
FAMILIES = {"google": "google-workspace", "microsoft": "microsoft365"}


def microsoft_tokens(config: Config) -> Path:
    """By its name, the flow guard knows it for a credential file."""
    return config.paths.home / "microsoft" / "credentials.json"


def _client_missing(config: Config, provider: str) -> str:
    """Each user registers an OAuth client of their own."""
    settings, then = config.settings, f"then run: octitui config set {provider}.clientId <id>"
    if provider == "microsoft":
        return "" if settings.microsoft.client_id else f"Register an app in Entra, {then}"
    if not settings.google.client_id:
        return f"Make a Desktop OAuth client in Google Cloud, {then}"
    return "" if config.secrets.get(GOOGLE_SECRET) else config.secrets.how_to_change(GOOGLE_SECRET)


def _missing(config: Config, provider: str) -> str:
    is_signed_in = (
        config.secrets.get(GOOGLE_TOKEN)
        if provider == "google"
        else microsoft_tokens(config).exists()
    )
    return _client_missing(config, provider) or (
        "" if is_signed_in else f"Run: octitui signin {provider}"
    )


def open_account(
    config: Config, http: Http, name: str, reader: DocumentReader | None = None
) -> "Account":
    """By the provider's name, or its family's."""
    from octitui.tools.office.google import Google
    from octitui.tools.office.microsoft import Microsoft

    provider = next((each for each in FAMILIES if name.lower().startswith(each)), "")
    if not provider:
        raise SetupError(f"Name the service. {suggest(name, FAMILIES)}")
    if step := _client_missing(config, provider):
        raise SetupError(f"{provider.capitalize()} needs an OAuth client first. {step}")
    kind = Google if provider == "google" else Microsoft
    return kind(config, http, reader or DocumentReader(config))


def office_families(config: Config, http: Http, reader: DocumentReader) -> list[Family]:
    return [
        Family(
            family,
            office_tools(family, cache(partial(open_account, config, http, provider, reader))),
            partial(_missing, config, provider),
        )
        for provider, family in FAMILIES.items()
    ]
