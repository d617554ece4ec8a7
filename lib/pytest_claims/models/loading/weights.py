"""A loaded model: its bridge, and a guard against users changing it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from accelerate import dispatch_model, infer_auto_device_map
from accelerate.utils import get_balanced_memory
from transformer_lens.model_bridge.sources import build_bridge_from_module
from transformers.utils import logging

from pytest_claims.errors import ClaimsError, first_line
from pytest_claims.models.engines.kernels import FastKernels, as_asked
from pytest_claims.models.engines.packed.store import Store
from pytest_claims.models.loading.devices import SPREAD, free_bytes
from pytest_claims.models.loading.guard import Guard
from pytest_claims.models.loading.identity import WeightsId
from pytest_claims.models.loading.sources import Places, probe_tokens


class Weights:
    def __init__(self, weights_id: WeightsId) -> None:
        self.id = weights_id
        self.loaded_key = weights_id.loaded_key  # now, before a model in memory can change
        self.architecture = weights_id.checkpoint.architecture
        self.dtype: torch.dtype = getattr(torch, weights_id.dtype)
        with _quiet(), _sparing_the_seed():
            places = self._device_map()
            is_twin = weights_id.twin_seed is not None
            model = (
                self._untrained(places)
                if is_twin
                else weights_id.checkpoint.build(self.dtype, places)
            )
        self.device: torch.device = model.get_input_embeddings().weight.device
        self.probe = probe_tokens(self.architecture)
        with torch.inference_mode(), as_asked(self.device):
            logits = model.eval()(torch.tensor([self.probe], device=self.device)).logits
        self.plain_logits = logits[0].float().cpu().numpy()
        self.sound_parts: dict[str, bool] = {}
        try:
            with _sparing_the_seed():
                self.bridge = build_bridge_from_module(
                    model, type(model).__name__, hf_config=model.config, model_name=str(weights_id)
                ).eval()
            self.hook_points: dict[str, torch.nn.Module] = dict(self.bridge.hook_dict)
            self.blocks: list[Any] = list(self.bridge.blocks)
        except Exception as error:  # an architecture may break the bridge in any way
            raise self.refusal(f"TransformerLens cannot load it ({first_line(error)})") from error
        self.kernels = FastKernels(self.bridge)
        self.recent_outputs: dict[str, list[Any]] = {}  # of unedited passes, oldest first
        self._store = Store(0)
        self._guard: Guard | None = None

    def refusal(self, why: str) -> ClaimsError:
        return ClaimsError(f"Model {self.id} cannot be measured rightly: {why}. Use another model.")

    def store(self, capacity: int) -> Store:
        """Kept between jobs, because touching fresh memory costs a tenth of a pass."""
        if self._store.capacity < capacity:
            self._store = Store(capacity)
        return self._store

    def drop_store(self) -> None:
        self._store = Store(0)

    def lend(self, bos: bool) -> Any:
        if self._guard is None:
            from transformer_lens.model_bridge.sources._bridge_builder import configure_tokenizer

            source = self.id.checkpoint
            if source.lent_memory:  # so that nothing done to the bridge reaches a wrapped model
                for parameter in self.bridge.original_model.parameters():
                    parameter.data = parameter.data.clone()
            if source.vocabulary.has_tokenizer:  # the bridge alters the one that it gets
                tokenizer = source.vocabulary.new_tokenizer()
                self.bridge.tokenizer = configure_tokenizer(tokenizer, self.bridge.cfg)
            self._guard = Guard(self.bridge)
        self.bridge.cfg.default_prepend_bos = bos
        return self.bridge

    def change_since_lent(self) -> str | None:
        return self._guard.change() if self._guard else None

    def _untrained(self, places: Places) -> Any:
        # Drawn on the CPU, so that a seed gives the same twin on any device.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.id.twin_seed or 0)
            model = self.id.checkpoint.random_model(self.dtype)
        if self.id.keeps_embeddings:
            self._copy_outside_the_blocks(model)
        return dispatch_model(model, places)

    def _copy_outside_the_blocks(self, model: Any) -> None:
        """The trained embeddings of tokens and positions, the final norm and the unembedding."""
        blocks = tuple(
            f"{name}."
            for name, module in model.named_modules()
            if isinstance(module, torch.nn.ModuleList) and len(module) == self.architecture.n_layers
        )
        trained = self.id.checkpoint.trained_tensors(self.dtype)
        kept = {name: each for name, each in trained.items() if not name.startswith(blocks)}
        head = model.get_output_embeddings()
        name = next(name for name, module in model.named_modules() if module is head)
        unembedding = kept.pop(f"{name}.weight")
        model.load_state_dict(kept, strict=False)
        # Not in place: an adapter on one of two tied matrices makes them differ.
        if not torch.equal(head.weight, unembedding := unembedding.to(head.weight)):
            head.weight = torch.nn.Parameter(unembedding.clone())

    def _device_map(self) -> Places:
        """Where each part goes. A model that does not fit is refused before it loads."""
        source, places = self.id.checkpoint, {"": self.id.device}
        if self.id.twin_seed is None and not source.needs_memory(self.id.device, self.dtype):
            return places
        with torch.device("meta"):
            empty = source.random_model(self.dtype)
        needed, free = empty.num_parameters() * self.dtype.itemsize, free_bytes(self.id.device)
        if self.id.device == SPREAD:
            whole = {"no_split_module_classes": list(empty._no_split_modules), "dtype": self.dtype}
            even = get_balanced_memory(empty, dict(free), **whole)
            places = dict(infer_auto_device_map(empty, even, **whole))
        if needed > sum(free.values()) or "disk" in places.values():
            raise ClaimsError(
                f"Model {self.id} needs {needed / 1e9:.1f} GB in {self.id.dtype}, but the device "
                f"{self.id.device} has {sum(free.values()) / 1e9:.1f} GB free. Use a larger "
                f"machine, --claims-dtype=bfloat16, or --claims-device={SPREAD} for several GPUs."
            )
        return places


def _sparing_the_seed() -> AbstractContextManager[None]:
    """New layers draw their first weights, which would shift the caller's training run."""
    return torch.random.fork_rng(devices=[])


@contextmanager
def _quiet() -> Iterator[None]:
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            logging.enable_progress_bar()
