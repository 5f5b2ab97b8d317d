"""Recall at 5 of keyword, vector and hybrid search, on Python's documentation.

    apt install python3.11-doc
    python -m benchmarks.retrieval [--tune]

Three sets of questions are asked.
- FAQ: the headings of Python's FAQ, taken out of the indexed text. A hit is a part of the answer.
- Library: questions.tsv, model-written and model-labelled. A hit is a part of the named page.
- Names: a sample of the functions, classes and constants. A hit holds the definition.

A hash cuts each set in half. `--tune` compares ways to merge on one half, and the figures come
from the other.

The index is kept in the temporary folder, so only the first run embeds, and a run that is cut
off resumes.
"""

import asyncio
import random
import re
import sys
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from octitui import Engine
from octitui.display import columns
from octitui.knowledge import keywords, ranking

SOURCES = Path("/usr/share/doc/python3.11/html/_sources")
PARTS = "faq", "library", "tutorial", "using"
MAX_LIBRARY_PAGE = 30_000  # characters. Leaving out the longest keeps the first run short.
SCRATCH = Path(tempfile.gettempdir()) / "octitui-retrieval"
HEADING = re.compile(r"^(.+)\n([-=~^\"'])\2{3,}$", re.M)
NAME = re.compile(r"^ *\.\. (?:function|class|method|data|exception):: ([\w.]+)", re.M)
MODES = "keyword", "semantic", "hybrid"


class Question(NamedTuple):
    kind: str
    text: str
    page: str
    lines: range

    @property
    def is_for_tuning(self) -> bool:
        return zlib.crc32(self.text.encode()) % 2 == 0

    def is_answered(self, hits) -> bool:
        spans = [(h.line, h.line + h.text.count("\n")) for h in hits if h.path.endswith(self.page)]
        return any(first < self.lines.stop and last >= self.lines.start for first, last in spans)


def without_questions(text: str, page: str, questions: list[Question]) -> str:
    """Labels such as `.. _faq-argument-vs-parameter:` go too, since they repeat the question."""
    text = re.sub(r"^\.\. _[\w-]+:$", "", text, flags=re.M)
    headings = list(HEADING.finditer(text))
    starts = [text.count("\n", 0, each.start()) + 1 for each in headings] + [10**9]
    for heading, start, end in zip(headings, starts, starts[1:], strict=False):
        if heading[1].endswith("?"):
            questions.append(Question("FAQ", heading[1].replace("`", ""), page, range(start, end)))
    return HEADING.sub(lambda h: f"Answer\n{h[2] * 6}" if h[1].endswith("?") else h[0], text)


def prepare() -> list[Question]:
    questions: list[Question] = []
    names: dict[str, list[Question]] = {}
    for source in (path for part in PARTS for path in sorted((SOURCES / part).glob("*.txt"))):
        page, text = source.relative_to(SOURCES).as_posix(), source.read_text()
        if page.startswith("faq/"):
            text = without_questions(text, page, questions)
        if page.startswith("library/") and len(text) > MAX_LIBRARY_PAGE:
            continue
        for found in NAME.finditer(text) if page.startswith("library/") else ():
            line = text.count("\n", 0, found.start()) + 1
            names.setdefault(found[1], []).append(
                Question("Names", found[1], page, range(line, line + 1))
            )
        if not (copy := SCRATCH / "docs" / page).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text)
    unique = [defined[0] for defined in names.values() if len(defined) == 1]
    questions += random.Random(0).sample(unique, 100)
    for row in Path(__file__).with_name("questions.tsv").read_text().splitlines():
        name, text = row.split("\t")
        if (SCRATCH / "docs" / (page := f"library/{name}.rst.txt")).exists():
            questions.append(Question("Library", text, page, range(10**9)))
    return questions


def fused_ranks(words, cosines):
    scores = dict.fromkeys(words | cosines, 0.0)
    for found in (words, cosines):
        for rank, passage in enumerate(sorted(found, key=found.get, reverse=True)[:50]):
            scores[passage] += 1 / (61 + rank)
    return scores


async def merges(library, query: str) -> dict[str, dict[int, float]]:
    vector = await library.vectors.embed_query(query)
    words = await keywords.match(library.store.database, query, ranking.CANDIDATES)
    near = await library.vectors.nearest(vector, ranking.CANDIDATES)
    cosines = near | await library.vectors.compare(vector, words)
    top = max(words.values(), default=1)
    scaled = {passage: score / top for passage, score in words.items()}
    found = {"keyword": words, "semantic": near, "rank fusion": fused_ranks(words, near)}
    for share in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6):
        found[f"sum, keyword share {share}"] = ranking.merged(words, cosines, share)
        found[f"sum, best keyword hit as 1, {share}"] = ranking.merged(scaled, cosines, share)
    return found


async def main(is_tuning: bool) -> None:
    questions = [each for each in prepare() if each.is_for_tuning == is_tuning]
    async with Engine.open(home=SCRATCH / "home", workspace=SCRATCH) as engine:
        library = await engine.knowledge.open()
        print(await library.index(["docs"]), *await library.sources())
        found: dict[str, list[Question]] = {}
        for question in questions:
            if is_tuning:
                ways = (await merges(library, question.text)).items()
                hits = {way: await ranking.best(library.store, scores, 5) for way, scores in ways}
            else:
                hits = {mode: (await library.search(question.text, 5, mode)).hits for mode in MODES}
            for way, best in hits.items():
                found.setdefault(way, []).extend([question] * question.is_answered(best))
    sets = {kind: [q for q in questions if q.kind == kind] for kind in ("FAQ", "Library", "Names")}
    sets["All"] = questions
    rows = [["Recall at 5", *(f"{kind} ({len(asked)})" for kind, asked in sets.items())]]
    for way, answered in found.items():
        rows.append(
            [way, *(f"{len({*answered} & {*asked}) / len(asked):.2f}" for asked in sets.values())]
        )
    print(columns(rows))


if __name__ == "__main__":
    asyncio.run(main("--tune" in sys.argv))
