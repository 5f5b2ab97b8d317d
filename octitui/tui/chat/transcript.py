"""The chat, read like a document."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field
from textual.cache import LRUCache

from octitui.journal.events import File, Noticed
from octitui.journal.files import path_of
from octitui.journal.nodes import AgentNode, Message, ModelStep, ToolStep
from octitui.journal.state import SessionState, TimelineItem
from octitui.journal.trace import activity, step_status
from octitui.tui.chat import entries
from octitui.tui.chat.protocol_entries import block_entry, call_entry
from octitui.tui.document import Document
from octitui.tui.text.blocks import GAP, Block, MarkdownBlocks
from octitui.tui.text.pictures import Pictures

if TYPE_CHECKING:
    from PIL.Image import Image

_WELCOME = [Block(entries.welcome_lines, margin=entries.MARGIN)]


class _View(Struct):
    look: object = None  # what the blocks were made from
    blocks: Sequence[Block] = ()
    markdown: MarkdownBlocks = field(default_factory=lambda: MarkdownBlocks(entries.MARGIN))
    retries: int = 0


class Transcript(Document):
    def __init__(self) -> None:
        super().__init__(follow=True)
        self._state = SessionState()
        self._views: LRUCache[int, _View] = LRUCache(300)  # both by the id of the item
        self._opened: dict[int, bool] = {}
        self._all_open = False
        self._pictures = Pictures(self.redraw)

    def follow(self, state: SessionState) -> None:
        if state is not self._state:
            self._state, self._opened = state, {}
            self._views.clear()
            self.reset()
        self.redraw()

    def toggle_details(self) -> None:
        self._all_open, self._opened = not self._all_open, {}
        self.redraw()

    def _set_open(self, key: int, is_open: bool) -> None:
        self._opened[key] = is_open
        self.hold()
        self.redraw()

    def item_count(self) -> int:
        return len(self._state.timeline) or 1

    def blocks(self, item: int) -> Sequence[Block]:
        if not self._state.timeline:
            return _WELCOME
        entry = self._state.timeline[item]
        is_open = self._opened.get(id(entry), self._all_open or None)

        if not (view := self._views.get(id(entry))):
            view = self._views[id(entry)] = _View()
        previews = [bool(picture) for *_, picture in self._files(entry)]
        look = item, is_open, _progress_of(entry), previews, entry in self._state.awaited[:1]
        if view.look != look:
            fold = entries.Fold(is_open, partial(self._set_open, id(entry)))
            view.look, view.blocks = look, self._make_blocks(item, entry, view, fold)
        return view.blocks

    def _make_blocks(
        self, index: int, item: TimelineItem, view: _View, fold: entries.Fold
    ) -> Sequence[Block]:
        match item:
            case Message():
                return entries.message_blocks(item, self._state.parts, fold)
            case ModelStep():
                # A retry starts the text again, and the finished reply may differ from its stream.
                if view.retries != item.retries or (
                    item.reply and (item.calls or item.text != item.reply.text)
                ):
                    view.markdown, view.retries = MarkdownBlocks(entries.MARGIN), item.retries
                return entries.reply_blocks(item, view.markdown, fold)
            case ToolStep():
                is_asked = item in self._state.awaited[:1]
                call = (
                    call_entry(item, fold, is_asked)
                    if item.look
                    else entries.tool_blocks(item, fold)
                )
                files = [
                    block for each in self._files(item) for block in entries.file_blocks(*each)
                ]
                return [GAP] * self._starts_a_run(index) + call + files
            case Noticed():
                is_first = item.level == "narration" and self._starts_a_run(index)
                return [GAP] * is_first + entries.notice_blocks(item)
            case AgentNode(parent=None):
                return entries.ending_blocks(item)
            case AgentNode():
                row = (block_entry if item.start.block else entries.child_blocks)(item, fold)
                return [*[GAP] * self._starts_a_run(index), *row]

    def _files(self, item: TimelineItem) -> list[tuple[File, Path, "Image | None"]]:
        found = []
        for file in item.result.files if isinstance(item, ToolStep) and item.result else ():
            path = path_of(self.app.engine.config.paths.outputs, file)
            is_shown = file.media.startswith("image/") and not self.app.no_color
            found.append((file, path, self._pictures.get(path) if is_shown else None))
        return found

    def _starts_a_run(self, index: int) -> bool:
        """Calls with nothing said between them stand together."""
        if not index:
            return True
        before = self._state.timeline[index - 1]
        if isinstance(before, ModelStep) and not (before.text.strip() or before.thinking.strip()):
            before = self._state.timeline[index - 2]
        is_stage = isinstance(before, AgentNode) and before.parent
        is_narration = isinstance(before, Noticed) and before.level == "narration"
        return not (isinstance(before, ToolStep) or is_stage or is_narration)


def _progress_of(item: TimelineItem) -> object:
    """Changes whenever the item would look different."""
    match item:
        case ModelStep():
            return (
                item.status,
                item.retries,
                len(item.text),
                item.ended_at and item.text,
                len(item.thinking),
            )
        case ToolStep():
            return (
                step_status(item),
                item.edited_arguments,
                item.edited_output,
                item.request,
                list(map(_progress_of, item.children)),
            )
        case AgentNode():
            said = len(item.output) if item.start.block else 0
            return item.status, activity(item), len(item.steps), round(item.seconds), said
    return None
