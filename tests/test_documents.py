import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octitui.knowledge.notes import tags
from octitui.tools.documents.formats import UnreadableError, as_text
from octitui.tools.documents.splitting import passages
from tests.documents import pdf, word

MARKDOWN = """---
title: Guide
---
# Boats #

Intro.

```sh
# not a heading
```

Sails
-----

Reef early.

## Anchors
"""


def read(data, kind):
    return [tuple(each) for each in passages(as_text(data, kind), kind)]


def test_markdown_is_split_at_headings_however_it_was_saved():
    found = read(MARKDOWN.encode(), "markdown")
    assert found == [
        (1, 0, "", "---\ntitle: Guide\n---"),
        (6, 0, "Boats", "Intro.\n\n```sh\n# not a heading\n```"),
        (15, 0, "Boats › Sails", "Reef early."),
        (17, 0, "Boats › Anchors", "Anchors"),
    ]
    for ending in ("\r\n", "\r"):
        assert read(MARKDOWN.replace("\n", ending).encode("utf-8-sig"), "markdown") == found


def test_underlined_headings_in_text():
    text = b"=====\nBoats\n=====\n\nSails\n~~~~~\nReef.\n\n# a comment\n\nOars\n~~~~\nRow."
    assert [each[2:] for each in read(text, "text")] == [
        ("Boats › Sails", "Reef.\n\n# a comment"),
        ("Boats › Oars", "Row."),
    ]


def test_pdf_docx_and_html():
    assert read(pdf("One", "", "Three"), "pdf") == [(0, 1, "", "One"), (0, 3, "", "Three")]
    assert read(word("Fees", "Pay soon.", ["Mooring", "40"]), "docx") == [
        (0, 0, "Fees", "Pay soon.\n\nMooring | 40")
    ]
    page = '<meta charset="iso-8859-1"><nav>Menu</nav><h2>Café</h2><a href="/x">Open</a><script>x'
    assert read(page.encode("latin-1"), "html") == [(0, 0, "Café", "Open")]


@pytest.mark.parametrize(
    ("data", "kind", "why"),
    [
        (pdf(""), "pdf", "may be a scan"),
        (pdf("Secret", is_encrypted=True), "pdf", "encrypted"),
        (pdf("Cut")[:60], "pdf", "damaged"),
        (b"\xd0\xcf\x11\xe0 locked", "docx", "encrypted"),
        (b"PK", "docx", "damaged"),
        ("ok\ncafé".encode("latin-1"), "text", "Line 2 is not UTF-8"),
        ("ok".encode("utf-16-le"), "markdown", "UTF-16"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_says_why(data, kind, why):
    with pytest.raises(UnreadableError, match=why):
        as_text(data, kind)


PIECES = ["# ", "## T", "---", "===", "```", "~~~", "\n", "\n\n", "é", "word ", "x" * 700, " "]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["markdown", "text"]))
def test_a_passage_is_short_and_starts_on_the_line_that_it_names(pieces, kind):
    text = "".join(pieces)
    found = passages(text, kind)
    for each in found:
        assert len(each.text) <= 1000
        near = "\n".join(text.split("\n")[max(0, each.line - 2) : each.line])
        assert each.text.split("\n")[0] in near
    if not any(mark in text for mark in "#-=~"):
        assert sum(each.text.count("x") for each in found) == text.count("x")


def test_a_long_text_keeps_its_line_numbers_and_drops_inline_images():
    text = (
        "".join(f"line {n}\n" for n in range(1, 9000)) + f"![](data:image/png;base64,{'A' * 9000})"
    )
    found = passages(text, "markdown")
    assert all(each.text.startswith(f"line {each.line}\n") for each in found[:-1])
    assert sum(each.text.count("line") for each in found) == 8999 and "AAA" not in found[-1].text


def test_tags():
    assert tags("# Title\n#Work, #work/q3 a#b #1 `#code` http://x/#part") == ["work", "work/q3"]
