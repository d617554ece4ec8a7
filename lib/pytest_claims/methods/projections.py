"""The part of a vector that lies in the span of some directions. No model is needed."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimsError
from pytest_claims.stats.inputs import Floats, Ints, as_array

Sizes = int | Sequence[int]

# A direction nearer than this to the span of the earlier ones differs by float32 rounding alone.
_DEPENDENT = 1e-6


def share(x: Any, directions: Any, k: Sizes | None = None) -> Floats:
    """|x∥| / |x| for `[..., width]` vectors, in the span of `[direction, width]` rows.

    `k` takes the first k directions only. A list of sizes adds a last axis, at no extra cost.
    """
    x, directions = _checked(x, directions)
    sizes = checked_sizes(len(directions) if k is None else k, x.shape[-1])
    if sizes.max() > len(directions):
        raise ClaimsError(f"k is {sizes.max()}, but there are only {len(directions)} directions.")
    rows = unit(x, "A share").reshape(-1, x.shape[-1])
    kept, coordinates = _coordinates(rows, directions[: sizes.max()])
    squares = np.zeros((len(rows), sizes.max()))
    squares[:, kept] = coordinates**2
    shares = np.sqrt(squares.cumsum(-1)[:, sizes - 1]).clip(max=1)
    return shares.reshape(x.shape[:-1] + sizes.shape)


def split(x: Any, directions: Any) -> tuple[Floats, Floats]:
    """x∥ and x⊥: the parts of `[..., width]` vectors in and out of the span of the directions."""
    x, directions = _checked(x, directions)
    checked_sizes(len(directions), x.shape[-1])
    kept, _ = _coordinates(np.empty((0, x.shape[-1])), directions)
    basis = np.linalg.qr(directions[kept].T).Q
    parallel = x @ basis @ basis.T
    return parallel, x - parallel


def chance_share(k: Sizes, width: int) -> Floats:
    """√(k / width): the root mean square of any vector's share in a random subspace."""
    return np.sqrt(checked_sizes(k, width) / width)


def checked_sizes(k: Sizes, width: int) -> Ints:
    sizes = np.asarray(k, dtype=object)
    if not sizes.size or not all(
        isinstance(s, Integral) and 0 < int(s) < width for s in sizes.flat
    ):
        raise ClaimsError(
            f"k must be a whole number from 1 to {width - 1}, or a list of them, not {k!r}. "
            f"At this width, {width} directions can span everything."
        )
    return sizes.astype(np.intp)


def unit(x: Floats, what: str) -> Floats:
    lengths = np.linalg.norm(x, axis=-1, keepdims=True)
    if not lengths.all():
        raise ClaimsError(f"{what} is undefined for a vector of length 0, and one was given.")
    return x / lengths


def _checked(x: Any, directions: Any) -> tuple[Floats, Floats]:
    x, directions = as_array(x, "x"), as_array(directions, "directions")
    if directions.ndim != 2 or x.shape[-1:] != directions.shape[1:]:
        raise ClaimsError(
            "Expected x as [..., width] and directions as [direction, width], "
            f"but the shapes are {x.shape} and {directions.shape}."
        )
    return x.astype(np.float64), directions.astype(np.float64)


def _coordinates(rows: Floats, directions: Floats) -> tuple[Ints, Floats]:
    """The directions that enlarge the span in turn, and the rows' coordinates in that basis."""
    lengths = np.linalg.norm(directions, axis=1)
    kept = np.flatnonzero(lengths)
    while True:
        columns = np.vstack([directions[kept], rows]).T
        r = np.asarray(np.linalg.qr(columns, mode="r"))[: len(kept)]
        dependent = np.abs(r.diagonal()) <= _DEPENDENT * lengths[kept]
        if not dependent.any():
            return kept, r[:, len(kept) :].T
        # QR invents a basis vector here, which spoils the later ones. Pivoting would reorder them.
        kept = np.delete(kept, dependent.argmax())
