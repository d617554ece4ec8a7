"""A loaded model: its bridge, and a guard against users changing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch
from safetensors import SafetensorError
from transformer_lens.model_bridge.sources import build_bridge_from_module
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from pytest_claims.errors import ClaimsError
from pytest_claims.models.checkpoint import first_line
from pytest_claims.models.kernels import FastKernels
from pytest_claims.models.slot import WeightsId
from pytest_claims.models.store import Store


class Weights:
    def __init__(self, weights_id: WeightsId) -> None:
        self.id = weights_id
        self.architecture = weights_id.checkpoint.architecture
        self.dtype: torch.dtype = getattr(torch, weights_id.dtype)
        self.device = torch.device(weights_id.device)
        self._check_memory()
        with _quiet():
            model = self._trained() if weights_id.twin_seed is None else self._untrained()
        model = model.to(self.device).eval()
        self.bridge = build_bridge_from_module(
            model, type(model).__name__, hf_config=model.config, model_name=str(weights_id)
        ).eval()
        self.hook_points: dict[str, torch.nn.Module] = dict(self.bridge.hook_dict)
        self.blocks: list[Any] = list(self.bridge.blocks)
        self.kernels = FastKernels(self.bridge)
        self._store = Store(0)
        self._state_when_lent: torch.Tensor | None = None

    def store(self, capacity: int) -> Store:
        """Kept between jobs, because touching fresh memory costs a tenth of a pass."""
        if self._store.capacity < capacity:
            self._store = Store(capacity)
        return self._store

    def lend(self) -> Any:
        if self._state_when_lent is None:
            from transformer_lens.model_bridge.sources._bridge_builder import configure_tokenizer

            tokenizer = self.id.checkpoint.new_tokenizer()  # the bridge alters the one it gets
            self.bridge.tokenizer = configure_tokenizer(tokenizer, self.bridge.cfg)
            self._state_when_lent = self._state()
        return self.bridge

    def change_since_lent(self) -> str | None:
        if self._state_when_lent is None:
            return None
        if hooked := [name for name, point in self.hook_points.items() if point.has_hooks()]:  # type: ignore[operator]
            return f"still has a hook on {hooked[0]}"
        if self.bridge.original_model.training:
            return "was put in training mode"
        if self.bridge.compatibility_mode or not torch.equal(self._state(), self._state_when_lent):
            return "had its weights changed"
        return None

    def _state(self) -> torch.Tensor:
        # Writes through `.data` leave no trace in a tensor's version, so read the values.
        with torch.no_grad():
            sums = [p.sum(dtype=torch.float32) for p in self.bridge.original_model.parameters()]
        return torch.stack(sums).cpu().nan_to_num()

    def _trained(self) -> Any:
        checkpoint = self.id.checkpoint
        folder = checkpoint.fetch_weights()
        try:
            model, report = AutoModelForCausalLM.from_pretrained(
                folder, use_safetensors=True, output_loading_info=True, **self._options()
            )
        except (OSError, RuntimeError, SafetensorError) as error:
            raise ClaimsError(
                f"The weights of {checkpoint.name} do not load: {first_line(error)}"
            ) from error
        if missing := sorted(report["missing_keys"]):
            raise ClaimsError(
                f"Model {checkpoint.name} lacks {len(missing)} of its weights, such as "
                f"{missing[0]}. They would be random."
            )
        return model

    def _untrained(self) -> Any:
        # Drawn on the CPU, so that a seed gives the same twin on any device.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.id.twin_seed or 0)
            return self._from_config()

    def _from_config(self) -> Any:
        config = self.id.checkpoint.config
        return AutoModelForCausalLM.from_config(
            type(config).from_dict(config.to_dict()), **self._options()
        )

    def _options(self) -> dict[str, Any]:
        return {"dtype": self.dtype, "attn_implementation": "eager", "trust_remote_code": False}

    def _check_memory(self) -> None:
        with torch.device("meta"), _quiet():
            needed = self._from_config().num_parameters() * self.dtype.itemsize
        free = {"main memory": psutil.virtual_memory().available}
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
            free[str(self.device)] = torch.cuda.mem_get_info(self.device)[0]
        for place, available in free.items():
            if needed > available:
                raise ClaimsError(
                    f"Model {self.id} needs {needed / 1e9:.1f} GB in {self.id.dtype}, but {place} "
                    f"has {available / 1e9:.1f} GB free. Use a larger machine, or "
                    "--claims-dtype=bfloat16."
                )


@contextmanager
def _quiet() -> Iterator[None]:
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            logging.enable_progress_bar()
