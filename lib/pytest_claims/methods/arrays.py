"""Checks and small tools for the `[prompt, feature]` arrays that model-free methods take."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.errors import ClaimsError
from pytest_claims.stats.inputs import Floats, Ints, as_array


def as_features(x: Any, what: str = "x") -> NDArray[Any]:
    """`[prompt, feature]`, or `[prompt, layer, feature]` for one result a layer."""
    array = as_array(x, what)
    if array.ndim not in (2, 3) or not array.size:
        raise ClaimsError(
            f"{what} must be [prompt, feature] or [prompt, layer, feature], "
            f"but has shape {array.shape}."
        )
    return array


def as_layer(x: Any, what: str) -> Floats:
    array = as_features(x, what)
    if array.ndim != 2:
        raise ClaimsError(f"{what} must be one layer, [prompt, feature], but is {array.shape}.")
    return array.astype(np.float64)


def by_layer(fn: Callable[..., Any], *arrays: NDArray[Any], axis: int = -1) -> Any:
    """Call fn on float64 `[prompt, feature]` arrays. Layers, if any, stack along `axis`."""
    if arrays[0].ndim == 2:
        return fn(*(x.astype(np.float64) for x in arrays))
    layers = range(arrays[0].shape[1])
    return np.stack([by_layer(fn, *(x[:, layer] for x in arrays)) for layer in layers], axis)


def one_hot(codes: Ints) -> Floats:
    """`[..., label, prompt]` from `[..., prompt]`: multiplying by it sums each label's rows."""
    return (codes[..., None, :] == np.arange(codes.max() + 1)[:, None]).astype(np.float64)


def sum_by(codes: Ints, x: Floats) -> Floats:
    """The sum of the rows of each code, where every code from 0 up occurs."""
    order = np.argsort(codes, kind="stable")
    return np.add.reduceat(x[order], np.searchsorted(codes[order], np.arange(codes.max() + 1)))


def gram(x: Floats) -> Floats:
    """`[prompt, prompt]` products of the centred rows."""
    x = x - x[0]  # keeps a constant feature exactly zero
    x -= x.mean(0)
    return x @ x.T


def square_norms(x: Floats) -> Floats:
    return np.einsum("...i,...i->...", x, x)
