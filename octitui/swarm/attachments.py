"""Files that a message names with @ go to the model along with it."""

import asyncio
import base64
import re
import threading
from pathlib import Path

from octitui.agent.flow_guard import is_credential_file
from octitui.agent.outputs import bounded
from octitui.agent.permissions import may_read
from octitui.agent.session import Session
from octitui.agent.setup import Part
from octitui.agent.tool import ToolError
from octitui.config.store import Config
from octitui.display import well_formed
from octitui.errors import SetupError
from octitui.models import price_list
from octitui.tools.files import read_text
from octitui.tools.text_changes import normalized

MAX_FILES, MAX_CHARACTERS, MAX_MEDIA_BYTES = 20, 60_000, 20 * 10**6
MEDIA_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|(\S+))')
# Providers check the bytes, and people do save a JPEG as .png.
_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb".{0,1024}%PDF-": "application/pdf",
}
_one_pdf_at_a_time = threading.Lock()  # pdfium is not thread-safe


def _mentioned(workspace: Path, message: str) -> dict[str, Path | None]:
    names = dict.fromkeys(quoted or bare for quoted, bare in _MENTION.findall(message))
    return {name: _find(workspace, name) for name in names}


async def attachments(config: Config, session: Session, model: str, message: str) -> list[Part]:
    """Raises SetupError for a file that the model could not be given."""
    workspace = (session.access or config.paths).workspace
    return [
        await asyncio.to_thread(attach_file, config, path, model, _name_in(workspace, path))
        for path in await mentioned_files(config, session, message)
    ]


def _name_in(workspace: Path, path: Path) -> str:
    inside = path.is_relative_to(workspace)
    return well_formed((path.relative_to(workspace) if inside else path).as_posix())


async def mentioned_files(config: Config, session: Session, message: str) -> list[Path]:
    """Those that the message names with @, and that may be attached."""
    # A hook's prompt holds text from outside, which must not choose files.
    if "@" not in message or (session.access and session.access.attended is False):
        return []
    workspace = (session.access or config.paths).workspace
    paths, found = [], await asyncio.to_thread(_mentioned, workspace, message)
    for name in (name for name, path in found.items() if not path):
        if "\n" not in message and re.search(
            r"\.\w{1,4}\W?$", name
        ):  # not a decorator in pasted code
            session.notice(f"There is no file {name}, so it was not attached.", "warning")
    for path in dict.fromkeys(filter(None, found.values())):
        # A pasted text must not be able to pull in any file that it names.
        if not (path.is_relative_to(workspace) or path in session.attachable):
            fix = "Drag an image or a PDF onto the prompt, or use `run --attach`."
            problem = f"{well_formed(str(path))} is outside the workspace, so it was not attached."
            session.notice(f"{problem} {fix}", "warning")
        elif not may_read(config, path):
            session.notice(
                f"Not attached, since a rule forbids reading it: {well_formed(path.name)}",
                "warning",
            )
        else:
            paths.append(path)
            session.expose({"credentials": path.name} if is_credential_file(path) else {})
    if len(paths) > MAX_FILES:
        raise SetupError(f"A message can attach {MAX_FILES} files. Name a folder in words instead.")
    return paths


def _find(workspace: Path, name: str) -> Path | None:
    for candidate in (name, name.rstrip(".,;:!?)'\"")):
        try:
            if (path := (workspace / Path(candidate).expanduser()).resolve()).is_file():
                return path
        except (OSError, ValueError, RuntimeError):
            continue
    return None


def attach_file(config: Config, path: Path, model: str, name: str) -> Part:
    try:
        found = (
            _media(path, name, model)
            if path.suffix.lower() in MEDIA_SUFFIXES
            else read_text(path, name)[0]
        )
    except ToolError as error:
        raise SetupError(
            f"Cannot attach it: {str(error).partition('. ')[0].rstrip('.')}. Remove the @."
        ) from error
    except OSError as error:
        raise SetupError(f"Cannot attach {name}: {error.strerror}.") from error
    if isinstance(found, Part):
        return found
    text = config.secrets.mask(well_formed(normalized(found)))
    text = bounded(text, config.paths.outputs, MAX_CHARACTERS)
    return Part(f"file {name}", f'<file path="{name}">\n{text}\n</file>')


def _media(path: Path, name: str, model: str) -> Part | str:
    """The file itself, or a PDF's text if the model is not known to read PDFs."""
    if path.stat().st_size > MAX_MEDIA_BYTES:
        raise SetupError(f"{name} is over 20 MB. Make it smaller.")
    data, listed = path.read_bytes(), price_list.listing(model)
    kind = next((kind for start, kind in _SIGNATURES.items() if re.match(start, data, re.S)), None)
    if not kind:
        raise SetupError(f"{name} is not a PNG, JPEG, GIF, WebP or PDF file. Save it as one.")
    if kind == "application/pdf":
        if not listed.get("supports_pdf_input"):
            return _pdf_text(data, name, model)
    elif model.startswith("local/") or (listed and not listed.get("supports_vision")):
        raise SetupError(f"{model} cannot see images. Pick another with /model, or remove {name}.")
    return Part(f"file {name}", base64.b64encode(data).decode(), kind)


def _pdf_text(data: bytes, name: str, model: str) -> str:
    import pypdfium2

    try:
        with _one_pdf_at_a_time, pypdfium2.PdfDocument(data) as document:
            text = "\n\n".join(page.get_textpage().get_text_bounded() for page in document)
    except pypdfium2.PdfiumError as error:
        raise SetupError(
            f"{name} is damaged or has a password. Save a copy without one."
        ) from error
    if not text.strip():
        raise SetupError(f"{name} is a scan, and {model} is not known to read those. Use /model.")
    return text
