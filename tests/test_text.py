import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.color import Color

from octitui.config.paths import Paths
from octitui.config.store import Config
from octitui.tui.pastes import FOLDED_CHARACTERS, Pastes
from octitui.tui.text.blocks import MarkdownBlocks
from octitui.tui.text.lines import PLAIN, wrap
from octitui.tui.text.splitter import Splitter
from octitui.tui.themes import Palette, theme_catalog

SCRAPS = [
    "word ",
    "日本語",
    "\n",
    "\n\n",
    "```",
    "```py\n",
    "- ",
    "1. ",
    "  ",
    "> ",
    "|a|b|\n",
    "|-|-|\n",
]
SCRAPS += ["**", "`", "[x](y)", "![", "# ", "\x1b[2J", "&#27;", "\t", "\r", "x\n" * 60, "y" * 4100]
markdown = st.lists(st.sampled_from(SCRAPS), max_size=25).map("".join)


@pytest.fixture
def themes():
    return theme_catalog(Config(Paths.find())).items


def drawn(text, width, themes):
    palette = Palette(themes["abyss"])
    return [
        line.text for block in MarkdownBlocks().of(text) for line in block.lines(width, palette)
    ]


@given(markdown, st.integers(7, 900))
def test_streamed_text_splits_as_the_whole_text_does(text, size):
    streamed, whole = Splitter(), Splitter()
    for end in range(0, len(text), size):
        streamed.feed(text[:end])
    assert (last := streamed.feed(text)) == whole.feed(text)
    assert streamed.finished == whole.finished
    assert "".join(piece.source for piece in [*streamed.finished, last]) == text


@given(st.text("ab 日\n", max_size=80), st.integers(2, 20), st.booleans())
def test_wrapping_fits_and_loses_nothing(text, width, words):
    lines = wrap([(text[:7], PLAIN), (text[7:], PLAIN)], width, words)
    assert all(cell_len(line.text.rstrip()) <= width for line in lines)
    assert "".join(line.text if line.wrapped else "\n" + line.text for line in lines)[1:] == text


@given(markdown, st.integers(1, 60))
def test_any_markdown_draws_without_control_codes(themes, text, width):
    assert all(line.isprintable() for line in drawn(text, width, themes))


def test_markdown_reads_as_a_document(themes):
    text = "# Title\n\n3. one\n   - two\n\n|n|name|\n|-:|-|\n|10|[a](http://b)|\n\n```\n<b>\n```"
    assert [line.rstrip() for line in drawn(text, 30, themes)] == [
        *("", "Title", "", "3. one", "   ◦ two", ""),
        *(" n  name", "──  ────────────", "10  a (http://b)", "", " <b>"),
    ]


def test_a_long_code_block_is_drawn_in_pieces_without_seams(themes):
    code = [f"x{n} = {n}" if n % 7 else "" for n in range(1, 500)]
    text = "```python\n" + "\n".join(code) + "\n```\n\nafter"
    assert len(MarkdownBlocks().of(text)) > 10
    assert [line.strip() for line in drawn(text, 40, themes)] == ["", *code, "", "after"]


def test_every_theme_is_readable(themes):
    def luminance(colour):
        linear = [
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
            for c in Color.parse(colour).normalized
        ]
        return 0.05 + sum(c * w for c, w in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))

    assert len(themes) >= 4 and {theme.dark for theme in themes.values()} == {True, False}
    for name, theme in themes.items():
        for role in ("text", "muted", "primary", "accent", "success", "warning", "error"):
            for ground in (theme.background, theme.surface):
                dark, light = sorted([luminance(getattr(theme, role)), luminance(ground)])
                assert light / dark >= 4.5, (name, role)


LONG_SCRAPS = ["a" * 6000, "b\n" * 6000, " " * 11_000, "\n", "word ", "[paste 9: 6,000 lines]"]


@given(st.lists(st.lists(st.sampled_from(LONG_SCRAPS), max_size=4).map("".join), max_size=6))
def test_whatever_is_folded_is_short_and_unfolds_as_it_was(texts):
    pastes = Pastes()
    folded = list(map(pastes.fold, texts))
    assert list(map(pastes.unfold, folded)) == texts
    assert all(len(each) <= FOLDED_CHARACTERS for each in folded)
