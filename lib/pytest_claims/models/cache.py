"""Measurements on disk, filed under a hash of everything that they depend on."""

import dataclasses
import json
import os
import warnings
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from safetensors.numpy import load, save

from pytest_claims.disk import DiskCache
from pytest_claims.errors import ClaimsError
from pytest_claims.models.arrays import Arrays

LIMIT_VARIABLE = "PYTEST_CLAIMS_CACHE_GB"
DEFAULT_LIMIT_GB = 5.0
SUFFIX = ".measurement"
LIBRARIES = (
    "torch",
    "transformers",
    "transformer-lens",
    "tokenizers",
    "numpy",
    "scipy",
    "scikit-learn",
)


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        limit = os.environ.get(LIMIT_VARIABLE, DEFAULT_LIMIT_GB)
        try:
            self._disk = DiskCache(folder, SUFFIX, float(limit) * 1e9)
        except ValueError:
            raise ClaimsError(
                f"{LIMIT_VARIABLE} is a number of gigabytes, not {limit!r}."
            ) from None

    def get(self, key: str) -> Arrays | None:
        payload = self._disk.get(key)
        return None if payload is None else load(payload)

    def put(self, key: str, arrays: Arrays) -> None:
        payload = save({name: np.asarray(array, order="C") for name, array in arrays.items()})
        try:
            self._disk.put(key, payload)
        except OSError as error:
            warnings.warn(f"The measurement cache was not written: {error}", stacklevel=2)


def content_key(*parts: Any, foreign: list[Any] | None = None) -> str:
    """A hash of plain data, arrays and our dataclasses, and of the code that measures.

    Any other object, such as a user's function, is added to `foreign`, and counts by its place.
    """
    # Each object is held here, so that its id stays its own.
    known: dict[int, tuple[Any, Any]] = {}

    def plain(value: Any) -> Any:
        kind = type(value)
        if kind is range:
            return repr(value)
        if id(value) not in known:
            known[id(value)] = value, described(value, kind)
        return known[id(value)][1]

    def described(value: Any, kind: type) -> Any:
        if isinstance(value, np.ndarray) and value.dtype != object:
            return f"{value.dtype.str}{value.shape}{xxhash.xxh3_128_hexdigest(value.tobytes())}"
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if kind.__module__.startswith("pytest_claims.") and hasattr(kind, "cache_key"):
            return value.cache_key()
        if kind.__module__.startswith("pytest_claims.") and dataclasses.is_dataclass(value):
            return {kind.__name__: vars(value)}
        if foreign is None:
            raise TypeError(f"{kind.__name__} cannot be part of a cache key")
        foreign.append(value)
        return {"foreign": len(foreign)}

    text = json.dumps([_versions(), *parts], default=plain, check_circular=False)
    return xxhash.xxh3_128_hexdigest(text.encode())


def source_digest(folder: Path) -> str:
    """Edited code must miss the cache, whether or not a version number moved."""
    files = sorted(folder.rglob("*.py"))
    return xxhash.xxh3_128_hexdigest(b"".join(file.read_bytes() for file in files))


@cache
def _versions() -> list[str]:
    return [source_digest(Path(__file__).parent), *map(version, LIBRARIES)]
