"""Keys that arrive in one burst, as over SSH, must apply in the order typed."""

from textual import events
from textual.widget import Widget

from octitui.display import printable


async def run_binding_now(widget: Widget, event: events.Key) -> None:
    """A binding normally runs after its key has bubbled up to the app, behind later letters."""
    if event.is_printable and widget.check_consume_key(event.key, event.character):
        return
    if active := widget.screen.active_bindings.get(event.key):
        event.stop()
        event.prevent_default()
        await widget.app.run_action(active.binding.action, active.node)


def key_label(key: str) -> str:
    """A key as the hints show it."""
    first = key.split(",")[0].strip()
    first = {"question_mark": "?", "slash": "/", "plus": "+", "minus": "-"}.get(first, first)
    return first.replace("ctrl+", "^").replace("escape", "esc").replace("page", "pg")


def as_typed(pasted: str) -> str:
    """Terminals paste line ends as CR, and a paste may hold control codes."""
    return printable(pasted.replace("\r\n", "\n").replace("\r", "\n"))
