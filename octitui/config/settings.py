"""What config.yaml can say, and how a project's settings join the user's."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from octitui.config.files import read_text, save_private
from octitui.config.rules import Rule
from octitui.config.sections.gateway import GatewaySettings
from octitui.config.sections.hooks import HookSettings, N8nSettings, SlackSettings, TelegramSettings
from octitui.config.sections.sandbox import SandboxSettings
from octitui.config.sections.skills import (
    EvolutionSettings,
    ExecutionSettings,
    HubSettings,
    RatingSettings,
    SkillSettings,
)
from octitui.config.sections.tools import (
    BrowserSettings,
    GoogleSettings,
    KnowledgeSettings,
    McpServer,
    MicrosoftSettings,
    WebSettings,
)
from octitui.config.yaml_reader import read_yaml

LaneName = Literal["everyday", "build", "verify", "research", "background", "embedding"]
TEXT_LANES = ("everyday", "build", "verify", "research", "background")
Mode = Literal["plan", "ask", "accept-edits"]
Tone = Literal["dry", "playful", "neutral", "professional", "terse", "verbose"]
Narration = Literal["off", "minimal", "chatty"]
Positive = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0)]


class Lane(Struct, frozen=True):
    primary: str
    backup: str | None = None


class ModelSettings(Struct, frozen=True):
    context: Positive | None = None
    small: bool | None = None
    parallel: Positive | None = None
    reasoning: Literal["none", "minimal", "low", "medium", "high"] | None = None


class PermissionSettings(Struct, frozen=True):
    mode: Mode = "ask"
    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()


class Caps(Struct, frozen=True):
    """Those of the root, for one turn."""

    spawns: Annotated[int, Meta(ge=0)] = 6
    tokens: Positive = 2_000_000
    cost: Amount = 5
    minutes: Amount = 10
    calls: Positive = 100


class AgentCaps(Caps, frozen=True):
    spawns: Annotated[int, Meta(ge=0)] = 4
    tokens: Positive = 800_000
    cost: Amount = 2
    calls: Positive = 60


class SubagentCaps(Caps, frozen=True):
    spawns: Annotated[int, Meta(ge=0)] = 0
    tokens: Positive = 300_000
    cost: Amount = 1
    calls: Positive = 30


class Limits(Struct, frozen=True):
    root: Caps = Caps()
    agent: AgentCaps = AgentCaps()
    subagent: SubagentCaps = SubagentCaps()
    spawns_per_reply: Positive = 4
    turn_minutes: Amount = 60
    pipeline_cost: Amount = 20
    daily_cost: Amount | None = None
    monthly_cost: Amount | None = None

    def at_depth(self, depth: int) -> tuple[str, Caps]:
        """The caps, with their name in config.yaml."""
        return (("root", self.root), ("agent", self.agent), ("subagent", self.subagent))[depth]


class PersonaSettings(Struct, frozen=True):
    preset: str = "octipus"  # or "off"
    name: str | None = None
    tone: Tone | None = None
    narration: Narration | None = None
    facts: tuple[str, ...] = ()


class Settings(Struct, frozen=True):
    lanes: dict[LaneName, Lane | str] = {}
    models: dict[str, ModelSettings] = {}
    permissions: PermissionSettings = PermissionSettings()
    limits: Limits = Limits()
    persona: PersonaSettings = PersonaSettings()
    notify: Literal["auto", "always", "off"] = "auto"
    pass_env: tuple[str, ...] = ()
    theme: str = "abyss"
    keys: dict[str, str] = {}
    skills: SkillSettings = SkillSettings()
    execution: ExecutionSettings = ExecutionSettings()
    evolution: EvolutionSettings = EvolutionSettings()
    rating: RatingSettings = RatingSettings()
    clawhub: HubSettings = HubSettings()
    hooks: HookSettings = HookSettings()
    telegram: TelegramSettings = TelegramSettings()
    slack: SlackSettings = SlackSettings()
    n8n: N8nSettings = N8nSettings()
    knowledge: KnowledgeSettings = KnowledgeSettings()
    mcp_servers: dict[str, McpServer] = field(default_factory=dict, name="mcpServers")
    web: WebSettings = WebSettings()
    browser: BrowserSettings = BrowserSettings()
    google: GoogleSettings = GoogleSettings()
    microsoft: MicrosoftSettings = MicrosoftSettings()
    sandbox: SandboxSettings = SandboxSettings()
    gateway: GatewaySettings = GatewaySettings()

    def lane(self, name: str) -> Lane | None:
        lane = next((lane for key, lane in self.lanes.items() if key == name), None)
        return Lane(lane) if isinstance(lane, str) else lane


def with_project(user: Settings, project: Settings) -> Settings:
    """A project may choose models, add MCP servers and forbid more. It can allow nothing."""
    deny = user.permissions.deny + project.permissions.deny
    return structs.replace(
        user,
        lanes=user.lanes | project.lanes,
        models=user.models | project.models,
        mcp_servers=user.mcp_servers | project.mcp_servers,
        permissions=structs.replace(user.permissions, deny=deny),
    )


def save_settings(path: Path, changes: Mapping[tuple[str, ...], Any]) -> None:
    """Set values by their path of keys, keeping the file's comments. None removes a key."""
    from ruamel.yaml import YAML

    text = read_text(path)
    read_yaml(path, text, Settings)  # a broken file is reported, never replaced
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(text)
    output = io.StringIO()
    if document is None:  # nothing but comments, which the library would drop
        document = {}
        output.write(text.rstrip() + "\n" if text.strip() else "")
    for keys, value in changes.items():
        _put(document, keys, value)
    yaml.dump(document, output)
    read_yaml(path, output.getvalue(), Settings)
    save_private(path, output.getvalue())


def _put(mapping: dict[str, Any], keys: tuple[str, ...], value: Any) -> None:
    key = next((own for own in mapping if str(own).lower() == keys[0].lower()), keys[0])
    if keys[1:]:
        if not isinstance(mapping.get(key), dict):
            mapping[key] = {}
        _put(mapping[key], keys[1:], value)
    elif value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value
