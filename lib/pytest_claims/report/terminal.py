"""The summary at the end of a pytest run: one line for each claim, and the counts last."""

from collections import Counter

from pytest_claims.report import summary
from pytest_claims.report.cell import Cell
from pytest_claims.report.grid import Grid, Row, build_grid
from pytest_claims.report.text import visible
from pytest_claims.results import Run

_COLUMNS_WITH_NUMBERS = 2
_WIDEST_COLUMN = 46


def terminal_lines(run: Run) -> list[str]:
    """Plain lines, with no colour and no control characters."""
    grid = build_grid(run)
    fitting = {
        row.id: [_name(row), *(_entry(grid, row, model) for model in grid.columns)]
        for row in grid.rows
        if grid.fits_columns(row)
    }
    header = ["", *map(visible, grid.columns)]
    widths = [max(map(len, column)) for column in zip(header, *fitting.values(), strict=True)]
    widths = [min(width, _WIDEST_COLUMN) for width in widths]
    widths[0] = max((len(_name(row)) for row in grid.rows), default=0)
    lines = [_align(header, widths)] if grid.columns else []
    for source, rows in grid.sections.items():
        lines += [visible(source)] if source else []
        lines += [_align(fitting.get(row.id) or _across(grid, row), widths) for row in rows]
    trust = " ".join(f"{remark.text}." for remark in summary.trust(grid))
    closing = [summary.headline(grid), visible(trust), summary.incomplete(grid).upper()]
    return [*lines, "", *filter(None, closing)]


def _align(entries: list[str], widths: list[int]) -> str:
    padded = (entry.ljust(width) for entry, width in zip(entries, [*widths, 0], strict=False))
    return "  ".join(padded).rstrip()


def _name(row: Row) -> str:
    return ("    " if row.strict else "  ") + visible(row.id)


def _across(grid: Grid, row: Row) -> list[str]:
    entries = [f"{visible(model)}: {_entry(grid, row, model)}" for model in row.models]
    return [_name(row), "; ".join(entries)]


def _entry(grid: Grid, row: Row, model: str) -> str:
    cells = [cell for cell in row.cells if cell.model == model]
    if len(cells) == 1:
        return _single(cells[0], len(grid.columns) <= _COLUMNS_WITH_NUMBERS)
    tally = Counter(cell.words for cell in cells)
    return "; ".join(f"{times} {words}" for words, times in tally.items()) or "-"


def _single(cell: Cell, with_numbers: bool) -> str:
    entry = f"{cell.words} {cell.estimate}".rstrip() if with_numbers else cell.words
    if cell.planning:
        entry += f" (needs ~{cell.result.clusters_needed} clusters)"
    return entry
