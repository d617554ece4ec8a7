"""The summary at the end of a pytest run: as much as one screen has room for."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from pytest_claims.report import history, summary
from pytest_claims.report.cell import ALSO_UNTRAINED, POST_HOC, TWIN_UNDECIDED, Cell
from pytest_claims.report.grid import Board, CaseRow, ClaimRow, build_grid
from pytest_claims.report.outline import OTHER_CLAIMS, Chapter, outline
from pytest_claims.report.text import count, visible
from pytest_claims.results import Run, Verdict

_MARKS = {ALSO_UNTRAINED: "*", TWIN_UNDECIDED: "?"}
_QUESTIONS = ["Hypothesis", "Holds", "Replicates", "Stricter test", "Needs training"]
_SHORT_QUESTIONS = ["Hypothesis", "Holds", "Replicates", "Strict test", "Learned"]
_MORE = "-v lists every claim."
Describe = Callable[[Cell], str]


def terminal_lines(run: Run, width: int = 120, height: int | None = None) -> list[str]:
    """Plain lines, with no control characters. With no `height`, each claim that ran has one."""
    whole = build_grid(run)
    fresh = build_grid(replace(run, results=[r for r in run.results if not (r.kept or r.outdated)]))
    ran = {row.id for row in fresh.rows}
    chapters = [
        replace(chapter, groups=groups)
        for chapter in outline(whole)
        if (groups := [g for g in chapter.groups if ran & {row.id for row in g.rows}])
    ]
    answers = _answers(chapters, width, with_others=False)
    trust = " ".join(f"{remark.text}." for remark in summary.trust(whole))
    closing = [*history.left_out(run), summary.headline(whole), trust, summary.incomplete(whole)]
    lines = [*_claims(fresh, width), *answers, *[""] * bool(answers), *_wrapped(closing, width)]
    if height is None or len(lines) <= height:
        return lines

    faults = " ".join(f"{remark.text}." for remark in summary.faults(whole))
    full, short = summary.headline(whole), f"{summary.tally(whole.rows)}."
    # The counts give way before any hypothesis does, and the sources with a headline go last.
    chapters.sort(key=lambda chapter: not chapter.has_headline)
    headlined = [chapter for chapter in chapters if chapter.has_headline]
    layouts = [
        (full, True, chapters),
        (short, True, chapters),
        (short, False, chapters),
        (short, False, headlined),
        ("", False, headlined),
    ]
    for counts, with_others, whole_chapters in layouts if answers else layouts[:1]:
        ending = _wrapped([counts, faults, summary.incomplete(whole), _MORE], width)
        room, is_cut = max(height - len(ending), 2), len(whole_chapters) < len(chapters)
        if len(_answers(whole_chapters, width, with_others)) + is_cut <= room:
            break
    answers = _answers(chapters, width, with_others)
    if len(answers) > room:
        answers[room - 1 :] = [f"… and {count(len(answers) - room + 1, 'more line')}"]
    return answers + ending


def _wrapped(texts: list[str], width: int) -> list[str]:
    if texts[-1] == _MORE:
        texts = [" ".join(filter(None, texts))]
    return [line for text in texts for line in textwrap.wrap(visible(text), width)]


def _answers(chapters: list[Chapter], width: int, with_others: bool) -> list[str]:
    """A line a hypothesis. `with_others`, the claims that have none get a line of counts."""
    findings = [group.finding for each in chapters for group in each.groups if group.finding]
    for longest, header, in_full in product(
        (width, 24), (_QUESTIONS, _SHORT_QUESTIONS), (True, False)
    ):
        rows = {
            id(each): [_cut(f"  {visible(each.name)}", longest + 2)]
            + [visible(a.word) if in_full else a.in_short for a in list(each.answers.values())[1:]]
            for each in findings
        }
        widths = [max(map(len, column)) for column in zip(header, *rows.values(), strict=True)]
        if sum(widths) + 2 * (len(widths) - 1) <= width:
            break
    lines = [_aligned(header, widths)] * bool(findings)
    for chapter in chapters:
        own = [_aligned(rows[id(g.finding)], widths) for g in chapter.groups if g.finding]
        others = [summary.tally(g.rows) for g in chapter.groups if with_others and not g.finding]
        if own:
            lines += [visible(chapter.title)] * bool(chapter.title) + own
        name = f"  {OTHER_CLAIMS}" if own else visible(chapter.title or OTHER_CLAIMS)
        lines += [f"{name[: max(width - len(each) - 2, 12)]}: {each}" for each in others]
    return [_cut(line, width) for line in lines]


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _aligned(line: list[str], widths: list[int]) -> str:
    return "  ".join(map(str.ljust, line, widths, strict=False)).rstrip()


def _claims(grid: Board, width: int) -> list[str]:
    for describe in (_in_full, _with_numbers, _in_short):
        lines = _table(grid, describe)
        if all(len(line) <= width for line in lines if line.startswith(" ")):
            break
    marked = {cell.twin_words for cell in grid.cells if describe is not _in_full}
    key = "; ".join(f"{mark} {words}" for words, mark in _MARKS.items() if words in marked)
    return [*lines, *[key] * bool(key), ""]


def _table(grid: Board, describe: Describe) -> list[str]:
    sections = {
        chapter.title: [
            line for g in chapter.groups for row in g.rows for line in _entries(grid, row, describe)
        ]
        for chapter in outline(grid)
    }
    header = ["", *map(visible, grid.columns)]
    entries = [header, *(line for lines in sections.values() for line in lines)]
    # A line's last entry is never padded, so it may stand across the columns.
    widths = [
        max((len(line[index]) for line in entries if index < len(line) - 1), default=0)
        for index in range(len(header) + 1)
    ]
    table = [_aligned(header, widths)] if grid.columns else []
    for title, lines in sections.items():
        table += [visible(title)] * bool(title) + [_aligned(line, widths) for line in lines]
    return table


def _entries(grid: Board, row: ClaimRow, describe: Describe) -> Iterator[list[str]]:
    """One line if the claim's cases agree, and otherwise one for each."""
    indent = "    " if row.strict else "  "
    name = indent + visible(row.id)
    outcomes = {tuple((c.model, _in_short(c)) for c in case.cells.values()) for case in row.cases}
    if row.joints:
        for shared, by_model in row.joints.items():
            label = name + f"[{visible(shared)}]" * bool(shared)
            yield from _across(grid, label, {m: visible(j.words) for m, j in by_model.items()})
    elif len(row.cases) == 1:
        yield from _case(grid, name, row.cases[0], describe)
    elif len(outcomes) == 1 and describe is not _in_full:
        yield from _case(grid, f"{name} ({len(row.cases)} cases)", row.cases[0], _in_short)
    else:
        yield [name]
        for case in row.cases:
            yield from _case(grid, f"{indent}  [{visible(case.id)}]", case, describe)


def _case(grid: Board, name: str, case: CaseRow, describe: Describe) -> Iterator[list[str]]:
    return _across(grid, name, {model: describe(cell) for model, cell in case.cells.items()})


def _across(grid: Board, name: str, entries: dict[str, str]) -> Iterator[list[str]]:
    if entries.keys() <= set(grid.columns):
        yield [name, *(entries.get(model, "-") for model in grid.columns)]
        return
    for index, (model, entry) in enumerate(entries.items()):
        yield ["" if index else name, f"{entry} ({visible(model)})"]


def _in_full(cell: Cell) -> str:
    needed = cell.result.clusters_needed
    planning = f"needs about {needed} clusters" if needed else ""
    return ", ".join(filter(None, [f"{cell.words} {cell.estimate}".rstrip(), cell.size, planning]))


def _with_numbers(cell: Cell) -> str:
    return f"{_in_short(cell)} {cell.estimate}".rstrip()


def _in_short(cell: Cell) -> str:
    words = cell.verdict_words
    if cell.twin_words and not (cell.twin and cell.twin.verdict):
        words += f", {cell.twin_words}"
    elif cell.status == Verdict.SURVIVED:
        words += _MARKS.get(cell.twin_words, "")
    words += f", {POST_HOC}" * bool(cell.result.post_hoc)
    return words + " (changed)" * bool(cell.change)
