"""Where a model runs, and in which precision."""

from pytest_claims.errors import ClaimsError
from pytest_claims.models.checkpoint import first_line

DTYPES = ("float32", "bfloat16", "float16")


def checked_dtype(dtype: str) -> str:
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise ClaimsError(f"The dtype is one of {', '.join(DTYPES)}, not {dtype!r}.")
    return name


def checked_device(device: str | None) -> str:
    """`device`, or the best one there is."""
    import torch

    if device is None:
        return str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    try:
        torch.empty(1, device=device)
    except (AssertionError, RuntimeError) as error:
        raise ClaimsError(f"The device {device!r} is not available: {first_line(error)}") from error
    return str(device)
