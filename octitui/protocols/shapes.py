"""What protocol.yaml can say."""

from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from octitui.journal.events import Display, Look

Positive = Annotated[int, Meta(ge=1)]
# Read as text, since the name of a value may stand in its place.
Number = Annotated[str, Meta(extra_json_schema={"examples": [1]})]
Names = tuple[str, ...]


class Shape(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Shown(Shape, frozen=True, kw_only=True):
    display: Display | None = None
    description: str = ""
    title: str = ""

    def look(self, name: str, default: Display = "description") -> Look:
        display = self.display or default
        own = {"title": self.title, "name": "", "stream": self.description or self.title}
        return Look(display, own.get(display, self.description) or name)


class Resource(Shape, frozen=True, kw_only=True):
    type: str = "unknown"
    description: str = ""
    default: Any = None
    enum: Any = None
    readonly: bool = False


class Value(Shape, frozen=True, kw_only=True):
    type: str
    description: str = ""
    default: Any = None
    enum: Any = None
    optional: bool = False


class Trigger(Shape, frozen=True, kw_only=True):
    description: str = ""
    input: dict[str, Value] = {}


class DeclaredTool(Shown, frozen=True, kw_only=True):
    description: str
    parameters: dict[str, Value] = {}


class DeclaredSkill(Shown, frozen=True, kw_only=True):
    execution: Literal["sandbox", "device"] = "sandbox"


class DeclaredWorker(Shown, frozen=True, kw_only=True):
    tools: dict[str, str] = {}  # the worker's name for a tool, and the caller's


class McpServer(Shown, frozen=True, kw_only=True):
    description: str
    source: Literal["remote", "device", "consumer"]
    connection: Literal["lazy", "eager"] | None = None
    execution: Literal["sandbox", "device"] | None = None


class AnthropicSkill(Shown, frozen=True, kw_only=True):
    type: Literal["anthropic", "custom"]
    version: str = "latest"


class Anthropic(Shape, frozen=True, kw_only=True):
    tools: dict[str, Shown] = {}
    skills: dict[str, AnthropicSkill] = {}


class References(Shown, frozen=True, kw_only=True):
    names: Names = ()


class Thread(Shape, frozen=True, kw_only=True):
    """The `agent` section, which a start-thread block repeats."""

    model: str = ""
    backup_model: str = ""
    system: str = ""
    input: Any = None
    tools: Names = ()
    skills: Names = ()
    workers: Names = ()
    mcp_servers: Names = ()
    references: Names | References = ()
    agentic: bool = False
    max_steps: Number = ""
    temperature: Number = ""
    thinking: str = ""
    speed: str = ""
    image_model: str = ""
    web_search: bool = False
    anthropic: Anthropic | None = None
    sandbox_timeout: Annotated[int, Meta(ge=1, le=3_600_000)] | None = None
    cache: Literal["auto", "extended", "off"] = "auto"
    max_output_tokens: Positive | None = None
    max_tool_output_tokens: Positive | None = None
    # The format has these, and octitui does not act on them.
    todo_list: Any = None
    loop_guard: Any = None
    max_image_dimension: Any = None
    context_management: Any = None
    video_model: Any = None
    speech_model: Any = None
    speech_voice: Any = None
    transcription_model: Any = None
    view_images: Any = None

    @property
    def listed_references(self) -> References:
        listed = self.references
        return listed if isinstance(listed, References) else References(names=listed)


IDLE_FIELDS = Thread.__struct_encode_fields__[Thread.__struct_fields__.index("todo_list") :]


class Block(Thread, frozen=True, kw_only=True):
    """The fields of all kinds. KINDS says which each one takes."""

    block: str = ""
    type: str = ""  # the older name of `block`
    display: Display | None = None
    description: str = ""
    title: str = ""
    thread: str = ""
    output: str = ""
    role: Literal["user", "assistant", "system"] = "user"
    prompt: str = ""
    visible: bool = True
    ui_content: str = ""
    files: Names = ()
    independent: bool = False
    response_type: str = ""
    tool: str = ""
    resource: str = ""
    value: str = ""
    format: str = "markdown"
    aspect_ratio: str = ""
    size: str = ""
    resolution: Literal["1K", "2K", "4K"] | None = None
    reference_images: Names = ()
    worker: str = ""
    text: str = ""
    audio: str = ""
    voice: str = ""
    instructions: str = ""
    language: str = ""
    timestamps: Any = None

    @property
    def kind(self) -> str:
        return (self.block or self.type).lower()

    def look(self, name: str, inherited: Shown | None = None) -> Look:
        """`inherited` is the declaration of its tool or its worker."""
        base = inherited or Shown()
        shown = Shown(
            display=self.display or (base.display if self.kind == "run-worker" else None),
            description=self.description or base.description,
            title=self.title or base.title,
        )
        return shown.look(name, KINDS[self.kind].display)


class Kind(NamedTuple):
    display: Display
    required: str
    optional: str
    works_here: bool = True


KINDS = {
    "add-message": Kind("hidden", "role prompt", "input thread visible uiContent files"),
    "next-message": Kind("stream", "", "thread output independent responseType"),
    "tool-call": Kind("description", "tool", "input output thread"),
    "set-resource": Kind("name", "resource value", ""),
    "start-thread": Kind(
        "hidden", "system", " ".join(["thread", *Thread.__struct_encode_fields__])
    ),
    "serialize-thread": Kind("hidden", "output", "thread format"),
    "generate-image": Kind(
        "description",
        "prompt imageModel",
        "aspectRatio size resolution referenceImages thread output",
    ),
    "run-worker": Kind("stream", "worker", "input output"),
    "generate-speech": Kind(
        "description", "text speechModel", "voice format instructions language speed output", False
    ),
    "transcribe-audio": Kind(
        "description", "audio transcriptionModel", "language timestamps output", False
    ),
    "generate-video": Kind("description", "", " ".join(Block.__struct_encode_fields__), False),
}
Blocks = dict[str, Block]


class Document(Shape, frozen=True, kw_only=True):
    input: dict[str, Value] = {}
    variables: dict[str, Value] = {}
    resources: dict[str, Resource] = {}
    types: dict[str, Any] = {}
    triggers: dict[str, Trigger] = {}
    tools: dict[str, DeclaredTool] = {}
    skills: dict[str, DeclaredSkill] = {}
    workers: dict[str, DeclaredWorker] = {}
    mcp_servers: dict[str, McpServer] = {}
    agent: Thread | None = None
    handlers: dict[str, Blocks] = {}
    steps: Blocks = {}
    output: str = ""
    on_demand_skills: Any = None
    on_demand_mcp_servers: Any = None


def mapping_of(written: Any) -> dict[str, Any] | None:
    """Each label with its source, from any of the ways to write them. None if it is malformed."""
    mapping: dict[str, Any] = {}
    for item in written if isinstance(written, list) else [] if written is None else [written]:
        if not isinstance(item, str | dict):
            return None
        mapping |= {item: item} if isinstance(item, str) else item
    return mapping
