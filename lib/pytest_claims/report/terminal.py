"""The summary at the end of a pytest run: one line for each claim, and the counts last."""

import textwrap
from collections import Counter
from collections.abc import Callable

from pytest_claims.report import summary
from pytest_claims.report.cell import ALSO_UNTRAINED, TWIN_UNDECIDED, Cell
from pytest_claims.report.grid import Grid, Row, build_grid
from pytest_claims.report.text import visible
from pytest_claims.results import Run, Verdict

_MARKS = {ALSO_UNTRAINED: "*", TWIN_UNDECIDED: "?"}
Describe = Callable[[Cell], str]


def terminal_lines(run: Run, width: int = 120) -> list[str]:
    """Plain lines, with no control characters, in as much detail as `width` has room for."""
    grid = build_grid(run)
    for describe in (_in_full, _with_numbers, _in_short):
        lines = _table(grid, describe)
        if all(len(line) <= width for line in lines if line.startswith(" ")):
            break
    marked = {cell.twin_words for cell in grid.cells if describe is not _in_full}
    key = "; ".join(f"{mark} {words}" for words, mark in _MARKS.items() if words in marked)
    trust = " ".join(f"{remark.text}." for remark in summary.trust(grid))
    closing = [key, summary.headline(grid), visible(trust), summary.incomplete(grid).upper()]
    return [*lines, "", *(line for text in closing for line in textwrap.wrap(text, width))]


def _table(grid: Grid, describe: Describe) -> list[str]:
    margin = max((len(_name(row)) for row in grid.rows), default=0)
    header = [visible(model) for model in grid.columns]
    entries = {
        row.id: [_entry(row, model, describe) for model in grid.columns]
        for row in filter(grid.fits_columns, grid.rows)
    }
    widths = [max(map(len, column)) for column in zip(header, *entries.values(), strict=True)]

    def line(name: str, texts: list[str]) -> str:
        return "  ".join([name.ljust(margin), *map(str.ljust, texts, widths)]).rstrip()

    lines = [line("", header)] if entries else []
    for source, rows in grid.sections.items():
        lines += [visible(source)] if source else []
        for row in rows:
            if row.id in entries:
                lines.append(line(_name(row), entries[row.id]))
                continue
            for index, model in enumerate(row.models):
                name = "" if index else _name(row)
                lines.append(f"{name:{margin}}  {_entry(row, model, describe)} ({visible(model)})")
    return lines


def _name(row: Row) -> str:
    return ("    " if row.strict else "  ") + visible(row.id)


def _entry(row: Row, model: str, describe: Describe) -> str:
    cells = [cell for cell in row.cells if cell.model == model]
    if len(cells) == 1:
        return describe(cells[0])
    tally = Counter(cell.words if describe is _in_full else _in_short(cell) for cell in cells)
    return "; ".join(f"{times} {words}" for words, times in tally.items()) or "-"


def _in_full(cell: Cell) -> str:
    planning = f"needs about {cell.result.clusters_needed} clusters" if cell.planning else ""
    return ", ".join(filter(None, [f"{cell.words} {cell.estimate}".rstrip(), cell.size, planning]))


def _with_numbers(cell: Cell) -> str:
    return f"{_in_short(cell)} {cell.estimate}".rstrip()


def _in_short(cell: Cell) -> str:
    words = cell.verdict_words
    if cell.twin and cell.twin.verdict is None and cell.twin_words:
        words += f", {cell.twin_words}"
    elif cell.status == Verdict.SURVIVED:
        words += _MARKS.get(cell.twin_words, "")
    return words + " (changed)" * bool(cell.change)
