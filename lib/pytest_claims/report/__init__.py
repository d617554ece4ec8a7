"""Views of a `results.Run`. `report.page` makes the whole `claims.html`.

Importing this loads no numpy, matplotlib, Jinja or pytest-html.
"""

from pytest_claims.report.diff import render_diff
from pytest_claims.report.html import render_html
from pytest_claims.report.markdown import render_markdown
from pytest_claims.report.terminal import terminal_lines

__all__ = ["render_diff", "render_html", "render_markdown", "terminal_lines"]
