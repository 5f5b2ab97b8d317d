"""Loads the CSV files in the current folder into SQLite, and runs the query on stdin."""

import csv
import html
import json
import os
import sqlite3
import sys
from pathlib import Path

OUTPUT = Path(os.environ.get("OUTPUT_DIR", "/output"))
SHOWN_ROWS, CHART_ROWS = 50, 40


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def load(database: sqlite3.Connection, path: Path) -> dict[str, object]:
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        delimiter = max(",;\t", key=file.readline().count)
        file.seek(0)
        header, *rows = filter(None, csv.reader(file, delimiter=delimiter))
    names = [
        f"{name}_{n}" if not name or name in header[:n] else name for n, name in enumerate(header)
    ]
    table, size = quoted(path.stem), len(names)
    rows = [[cell.strip() or None for cell in (row + [""] * size)[:size]] for row in rows]
    # NUMERIC makes numbers of the cells that are numbers, and leaves the rest as text.
    database.execute(f"CREATE TABLE {table} ({', '.join(f'{quoted(n)} NUMERIC' for n in names)})")
    database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * size)})", rows)
    empty = {name: sum(row[n] is None for row in rows) for n, name in enumerate(names)}
    return {"table": path.stem, "rows": len(rows), "empty cells by column": empty}


def draw(title: str, rows: list[tuple[object, ...]]) -> None:
    bars = [(str(row[0]), float(str(row[1] or 0))) for row in rows[:CHART_ROWS]]
    longest = max(abs(value) for _, value in bars) or 1
    shapes = [f'<text x="10" y="24" font-weight="bold">{html.escape(title)}</text>']
    for number, (label, value) in enumerate(bars):
        y, width = 44 + 26 * number, 420 * abs(value) / longest
        colour = "#c2504a" if value < 0 else "#2a8f89"
        shapes += [
            f'<text x="190" y="{y + 15}" text-anchor="end">{html.escape(label[:24])}</text>',
            f'<rect x="200" y="{y}" width="{width:.1f}" height="20" fill="{colour}"/>',
            f'<text x="{206 + width:.1f}" y="{y + 15}">{value:,.10g}</text>',
        ]
    size = f'width="740" height="{56 + 26 * len(bars)}"'
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    background = '<rect width="100%" height="100%" fill="white"/>'
    (OUTPUT / "chart.svg").write_text("\n".join([frame, background, *shapes, "</svg>"]))


def main() -> None:
    request, database = json.loads(sys.stdin.read() or "{}"), sqlite3.connect(":memory:")
    tables = [load(database, path) for path in sorted(Path().glob("*.[cC][sS][vV]"))]
    if not request.get("sql"):
        return print(json.dumps(tables))
    cursor = database.execute(request["sql"])
    columns, rows = [each[0] for each in cursor.description], cursor.fetchall()
    if request.get("export"):
        with (OUTPUT / Path(request["export"]).name).open("w", newline="") as file:
            csv.writer(file).writerows([columns, *rows])
    if request.get("chart") and rows:
        draw(request["chart"], rows)
    print(json.dumps({"columns": columns, "rows": rows[:SHOWN_ROWS], "total": len(rows)}))


if __name__ == "__main__":
    try:
        main()
    except (sqlite3.Error, ValueError, IndexError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
