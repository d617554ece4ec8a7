"""Stored figures as images. Each is drawn once, and kept by content if there is a folder for it."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

_MOST_FILES = 2000


class Gallery:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._drawn: dict[str, str] = {}

    def source(self, figure: dict[str, Any]) -> str:
        """A data URL, or "" if it cannot be drawn. An image shares no ids with the page."""
        if figure["kind"] == "image":
            return f"data:{figure['media_type']};base64,{figure['data']}"
        spec = {name: value for name, value in figure.items() if name != "caption"}
        key = _digest(json.dumps([_drawing_version(), spec], sort_keys=True))
        if key not in self._drawn:
            self._drawn[key] = self._load(key) or self._draw(key, spec)
        return self._drawn[key]

    def prune(self) -> None:
        """Drop the oldest files past the limit, but none of this page's."""
        if self._folder is None:
            return
        with suppress(OSError):
            others = [
                path for path in self._folder.glob("*.figure") if path.stem not in self._drawn
            ]
            for path in sorted(others, key=os.path.getmtime)[:-_MOST_FILES]:
                path.unlink()

    def _load(self, key: str) -> str | None:
        if self._folder is not None:
            with suppress(OSError, UnicodeError):
                digest, _, url = (self._folder / f"{key}.figure").read_text("ascii").partition("\n")
                return url if digest == _digest(url) else None
        return None

    def _draw(self, key: str, spec: dict[str, Any]) -> str:
        from pytest_claims.report.drawing import draw_svg

        try:
            url = "data:image/svg+xml," + quote(draw_svg(spec), safe=" /=:;,()+")
        except (ValueError, ArithmeticError):
            return ""  # numbers that no axis can hold must not cost the report
        if self._folder is not None:
            # A full or read-only cache must not cost the report. The digest exposes a torn write.
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                (self._folder / f"{key}.figure").write_text(f"{_digest(url)}\n{url}", "ascii")
        return url


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@cache
def _drawing_version() -> str:
    return version("matplotlib") + _digest(
        Path(__file__).with_name("drawing.py").read_text("utf-8")
    )
