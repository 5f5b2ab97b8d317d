"""Turns a document's bytes into Markdown or plain text."""

import io
import re
import zipfile
from typing import Any

MAX_UNPACKED_BYTES = 200 * 10**6
PAGE_BREAK = "\f"
_NOT_CONTENT = "script, style, noscript, template, svg, iframe, nav, head, [role=navigation]"


class UnreadableError(Exception):
    """Says why, in words that follow the document's name."""


def as_text(data: bytes, kind: str, url: str = "", charset: str | None = None) -> str:
    try:
        match kind:
            case "pdf":
                return _pdf(data)
            case "docx":
                return _docx(data)
            case "html":
                return _html(data, url, charset)
        return _plain(data)
    except UnreadableError:
        raise
    except RecursionError as error:
        raise UnreadableError("It nests too deep to be read.") from error
    except Exception as error:  # the parsers share no error class
        raise UnreadableError(f"It is damaged, or is not a {kind.upper()} file.") from error


def _plain(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableError(f"Line {line} is not UTF-8. Save the file as UTF-8.") from error
    if "\0" in text:
        raise UnreadableError("It is binary or UTF-16. Save the file as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def _pdf(data: bytes) -> str:
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(data) as document:
            pages = []
            for page in document:
                pages.append(page.get_textpage().get_text_bounded())
                page.close()
    except pypdfium2.PdfiumError as error:
        if re.search("password|security", str(error), re.I):
            raise UnreadableError("It is encrypted. Save a copy without a password.") from error
        raise
    if not any(map(str.strip, pages)):
        raise UnreadableError("It has no text, so it may be a scan. Run OCR on it first.")
    # PDFium marks a word that was hyphenated at the end of a line.
    tidy = (re.sub("[\x00\x02\ufffe\f]", "", page).replace("\r\n", "\n") for page in pages)
    return PAGE_BREAK.join(tidy)


def _docx(data: bytes) -> str:
    import docx

    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnreadableError("It is encrypted or in Word's old format. Save it as a plain .docx.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UnreadableError("It unpacks to over 200 MB. Split it.")
    document = docx.Document(io.BytesIO(data))
    styles = {style.style_id: style.name or "" for style in document.styles}
    # The library's own walk leaves out tracked insertions and content controls.
    blocks = document.element.xpath("(//w:p | //w:tr)[not(ancestor::w:tr or ancestor::w:p)]")
    return "\n\n".join(filter(None, (_docx_block(block, styles) for block in blocks)))


def _docx_block(block: Any, styles: dict[str, str]) -> str:
    if block.tag.endswith("}tr"):
        cells = (" ".join(map(_docx_text, cell.xpath(".//w:p"))) for cell in block.tc_lst)
        return " | ".join(cells)
    text, style = _docx_text(block), styles.get(block.style, "")
    if heading := text and re.fullmatch(r"Title|Heading ([1-5])", style):
        return f"{'#' * (int(heading[1] or 0) + 1)} {' '.join(text.split())}"
    return f"- {text}" if text and style.startswith("List") else text


def _docx_text(paragraph: Any) -> str:
    return "".join(run.text for run in paragraph.xpath(".//w:r[not(ancestor::w:del)]")).strip()


def _html(data: bytes, url: str, charset: str | None) -> str:
    """With a `url`, links are kept and made absolute."""
    from contextlib import suppress
    from urllib.parse import urljoin

    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(data, "lxml", from_encoding=charset)
    title = soup.title.get_text(" ", strip=True) if soup.title else ""
    for element in soup.select(f"{_NOT_CONTENT}, a.headerlink"):
        element.decompose()
    for link in soup.select("a[href]") if url else ():
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(
        heading_style="atx",
        strip=["img"] if url else ["img", "a"],
        escape_underscores=False,
        escape_asterisks=False,
    )
    main = soup.select_one("main, [role=main]")
    text = converter.convert_soup(main if main and main.get_text(strip=True) else soup)
    text = re.sub(r"\n{3,}", "\n\n", text.replace("\r\n", "\n").replace("\0", "")).strip()
    return f"# {title}\n\n{text}" if title and not re.search("^# ", text, re.M) else text
