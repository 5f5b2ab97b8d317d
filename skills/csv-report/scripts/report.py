"""Prints a summary of a CSV file, and saves a report with charts in OUTPUT_DIR."""

import argparse
import csv
import os
import re
import statistics
from collections import Counter
from html import escape
from pathlib import Path

BARS = 10
NUMBER = re.compile(r"[-+]?[$€£]?(\d{1,3}(,\d{3})+|\d*)(\.\d+)?([eE][-+]?\d{1,2})?")
STYLE = """body { font: 15px system-ui; max-width: 46em; margin: 2em auto; padding: 0 1em }
td { padding: 1px 8px } td div { height: 1em; background: #2a9d8f }"""


def as_number(text):
    """Only what is beyond doubt: 1,5 may be two values, and 007 is a code."""
    text = text.translate(str.maketrans(",.", ".,")) if given.decimal == "," else text
    is_number = NUMBER.fullmatch(text) and re.search(r"^\D*\d", text) and not re.match(r"0\d", text)
    return float(re.sub("[$€£,]", "", text)) if is_number and text[0] not in "eE" else None


def shown(number):
    return f"{number:.3g}" if 0 < abs(number) < 1 else f"{number:,.2f}".removesuffix(".00")


def describe(cells):
    """A sentence on the column, and the bars of its chart."""
    filled = [cell for cell in cells if cell]
    gaps = f", {len(cells) - len(filled):,} empty" * (len(filled) < len(cells))
    numbers = [number for number in map(as_number, filled) if number is not None]
    if len(numbers) <= 0.9 * len(filled):
        counts = Counter(filled)
        common = ", ".join(f"{value[:40]} ({count:,})" for value, count in counts.most_common(3))
        return f"text, {len(counts):,} distinct{gaps}. Most common: {common}", counts.most_common(
            BARS
        )
    gaps += f", {len(filled) - len(numbers):,} not numbers" * (len(numbers) < len(filled))
    low, high = min(numbers), max(numbers)
    step = (high - low) / BARS or 1
    counts = Counter(min(BARS - 1, int((number - low) / step)) for number in numbers)
    facts = {"min": low, "median": statistics.median(numbers), "mean": statistics.fmean(numbers)}
    facts |= {"max": high, "sum": sum(numbers)}
    bars = [(f"from {shown(low + step * n)}", counts[n]) for n in range(max(counts) + 1)]
    return f"numbers{gaps}. " + ", ".join(f"{k} {shown(v)}" for k, v in facts.items()), bars


def totals(groups, cells):
    sums = Counter()
    for group, cell in zip(groups, cells, strict=True):
        sums[group or "(empty)"] += as_number(cell) or 0
    bars = sums.most_common(BARS)
    return ", ".join(f"{group} {shown(total)}" for group, total in bars), bars


def chart(bars):
    longest = max((abs(value) for _, value in bars), default=0) or 1
    row = '<tr><td>{}<td align="right">{}<td><div style="width: {:.0f}px"></div>'
    rows = (row.format(escape(k[:60]), shown(v), 300 * abs(v) / longest) for k, v in bars)
    return f"<table>{''.join(rows)}</table>"


def read(path):
    """The header and the rows, and a note on each thing that was left out."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines(20_000)[:30]
        delimiter = max(";\t|,", key=lambda mark: sum(mark in line for line in lines))
        file.seek(0)
        rows = [[cell.strip() for cell in row] for row in csv.reader(file, delimiter=delimiter)]
    rows, notes = [row for row in rows if any(row)], []
    filled = [sum(map(bool, row)) for row in rows[:30]]
    if top := next((n for n, cells in enumerate(filled) if cells > max(filled) * 2 / 3), 0):
        notes.append(f"Left out: {top} title rows above the header")
    while rows[top + 1 :] and re.match(r"(?i)((grand )?total|sum)\W*$|```", rows[-1][0]):
        notes.append(f"Left out: the last row, {rows.pop()[0]}")
    commas = (cell for row in rows for cell in row if re.fullmatch(r"[-+\d.]+,\d+", cell))
    if delimiter == ";" and not given.decimal and (cell := next(commas, None)):
        parser.error(f"{cell} could have a decimal comma. Add --decimal , or --decimal .")
    return rows[top:] or [[]], notes


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("--by", metavar="COLUMN")
parser.add_argument("--decimal", choices=",.", help="the mark before the fraction")
given = parser.parse_args()
try:
    (names, *rows), notes = read(given.file)
except (OSError, UnicodeDecodeError, csv.Error) as error:
    parser.error(f"cannot read {given.file} as CSV in UTF-8: {error}")
lowered = [name.lower() for name in names]
if not rows or (given.by and given.by.lower() not in lowered):
    parser.error(f"the columns are {', '.join(names)}" if rows else "the file has no rows of data")

columns = [[row[n] if n < len(row) else "" for row in rows] for n in range(len(names))]
sections = [(name, *describe(cells)) for name, cells in zip(names, columns, strict=True)]
if given.by:
    groups = columns[lowered.index(given.by.lower())]
    sections += [
        (f"{name} by {given.by}", *totals(groups, cells))
        for (name, about, _), cells in zip(sections, columns, strict=True)
        if about.startswith("numbers") and cells is not groups
    ]
duplicates = len(rows) - len(set(map(tuple, rows)))
size = f"{len(rows):,} rows, {len(names)} columns, {duplicates:,} duplicate rows"
if uneven := sum(len(row) != len(names) for row in rows):
    size += f", {uneven:,} rows with too many or too few cells"

size = ". ".join([size, *notes])
title = escape(given.file.name)
page = [f'<!doctype html><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>']
page.append(f"<h1>{title}</h1><p>{size}</p>")
page += [
    f"<h2>{escape(name)}</h2><p>{escape(about)}</p>{chart(bars)}" for name, about, bars in sections
]
report = Path(os.environ.get("OUTPUT_DIR", "/output"), f"{given.file.stem}-report.html")
report.write_text("\n".join(page), encoding="utf-8")
print(size, *(f"{name}: {about}" for name, about, _ in sections), f"Saved {report.name}", sep="\n")
