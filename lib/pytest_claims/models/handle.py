"""What a `Model` is before it measures anything: its source, shape, tokens and weights."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from jaxtyping import Float

from pytest_claims.errors import ClaimsError
from pytest_claims.models import answers as scoring
from pytest_claims.models import graph, matrices
from pytest_claims.models.arrays import Arrays
from pytest_claims.models.cache import Cache
from pytest_claims.models.jobs.blocks import Measurer, Progress
from pytest_claims.models.loading.architectures import Architecture
from pytest_claims.models.loading.devices import checked_device, checked_dtype
from pytest_claims.models.loading.finding import find_source
from pytest_claims.models.loading.identity import WeightsId
from pytest_claims.models.loading.slot import SLOT
from pytest_claims.models.sites import Edge, Head, Resid
from pytest_claims.models.tokens import At, PromptsLike, positions_in


class ModelHandle:
    def __init__(self, measurer: Measurer) -> None:
        self._as_loaded = measurer

    @classmethod
    def load(
        cls,
        name: str | PathLike[str],
        *,
        bos: bool | None = None,
        chat: bool = False,
        cache: str | PathLike[str] | None = None,
        device: str | None = None,
        dtype: str = "float32",
        progress: Progress | None = None,
    ) -> Self:
        """`name` is a hub id, with `@REVISION` if wanted, or a folder: a model's or an adapter's.

        `cache` is a folder. With `chat`, each plain text opens the assistant's turn in the model's
        chat template.
        """
        dtype, device = checked_dtype(dtype), checked_device(device)
        disk = None if cache is None else Cache(Path(cache).expanduser().absolute())
        weights_id = WeightsId(find_source(fspath(name), disk), None, device, dtype)
        return cls(Measurer(weights_id, bos, chat, disk, progress))

    @classmethod
    def wrap(
        cls,
        in_memory: Any,
        tokenizer: Any = None,
        *,
        name: str | None = None,
        bos: bool | None = None,
        chat: bool = False,
        cache: str | PathLike[str] | None = None,
        device: str | None = None,
        dtype: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """A `TransformerBridge`, a transformers model or a PEFT model, as it is at each call.

        It is left unchanged, and its memory is shared unless `device` or `dtype` is not its own.
        """
        from pytest_claims.models.loading.in_memory import source_of

        source = source_of(in_memory, tokenizer, name)
        dtype = checked_dtype(dtype or str(source.dtype))
        disk = None if cache is None else Cache(Path(cache).expanduser().absolute())
        weights_id = WeightsId(source, None, checked_device(device or source.device), dtype)
        return cls(Measurer(weights_id, bos, chat, disk, progress))

    def untrained(self, seed: int = 0, *, keep: Literal["embeddings"] | None = None) -> Self:
        """The same architecture and tokenizer, with seeded random weights.

        `keep="embeddings"` leaves all outside the blocks as trained, and makes a harder twin.
        """
        if keep not in (None, "embeddings"):
            raise ClaimsError(f'A twin can keep "embeddings" or None, not {keep!r}.')
        twin = replace(self._as_loaded.weights_id, twin_seed=seed, keeps_embeddings=bool(keep))
        return type(self)(replace(self._as_loaded, weights_id=twin))

    def __repr__(self) -> str:
        return f"<Model {self._as_loaded.weights_id}>"

    @property
    def _measurer(self) -> Measurer:
        weights_id = self._as_loaded.weights_id
        current = replace(weights_id, checkpoint=weights_id.checkpoint.refreshed())
        return replace(self._as_loaded, weights_id=current)

    @property
    def _architecture(self) -> Architecture:
        return self._measurer.weights_id.checkpoint.architecture

    name = property(lambda self: self._as_loaded.weights_id.checkpoint.name)
    revision = property(lambda self: self._measurer.weights_id.checkpoint.revision)
    device = property(lambda self: self._as_loaded.weights_id.device)
    dtype = property(lambda self: self._as_loaded.weights_id.dtype)
    is_twin = property(lambda self: self._as_loaded.weights_id.twin_seed is not None)
    bos = property(lambda self: self._measurer.encoder.starts_with_bos)
    family = property(lambda self: self._architecture.family)
    n_layers = property(lambda self: self._architecture.n_layers)
    n_heads = property(lambda self: self._architecture.n_heads)
    d_model = property(lambda self: self._architecture.d_model)
    d_head = property(lambda self: self._architecture.d_head)
    d_mlp = property(lambda self: self._architecture.d_mlp)
    d_vocab = property(lambda self: self._architecture.d_vocab)

    @cached_property
    def tokenizer(self) -> Any:
        """A copy of the transformers tokenizer. Changing it changes no measurement."""
        return self._measurer.weights_id.checkpoint.vocabulary.new_tokenizer()

    @property
    def folders(self) -> list[Path]:
        """Those whose files `revision` stands for: an adapter has its base model's too."""
        return self._as_loaded.weights_id.checkpoint.folders

    @property
    def heads(self) -> list[Head]:
        return [Head(layer, head) for layer in range(self.n_layers) for head in range(self.n_heads)]

    @property
    def edges(self) -> list[Edge]:
        """Every edge of the usual graph, by receiver and then by sender."""
        return list(graph.edges(self._architecture))

    def tokens(self, prompts: PromptsLike) -> list[list[int]]:
        return [[*prompt.ids] for prompt in self._measurer.encoder.prompts(prompts)]

    def answer_tokens(self, prompts: PromptsLike, answers: Any = None) -> list[list[int]]:
        return self._measurer.encoder.answers(prompts, scoring.answers_of(prompts, answers))

    def decode(self, ids: Iterable[int]) -> str:
        return self._measurer.encoder.decode(ids)

    def positions(self, prompts: PromptsLike, at: At) -> list[list[int]]:
        """The token positions that `at` names in each prompt. They can be passed back as `at`."""
        encoded = self._measurer.encoder.prompts(prompts)
        return [list(positions_in(prompt, at, len(encoded))) for prompt in encoded]

    def matrix(self, name: str, layer: int | None = None) -> np.ndarray:
        """A raw weight, such as "W_E", or "W_Q" of a layer. Matrices multiply from the right."""
        if name not in (matrices.OF_THE_MODEL if layer is None else matrices.OF_A_BLOCK):
            raise ClaimsError(
                f"A matrix is one of {', '.join(matrices.OF_THE_MODEL)}, or with a layer one of "
                f"{', '.join(matrices.OF_A_BLOCK)}, not {name!r} with layer {layer}."
            )
        if layer is not None:
            layer = Resid(layer).resolve(self._architecture).channel.hook.layer
        measurer, read = self._measurer, partial(matrices.read_matrix, name, layer)
        return measurer.remember([name, layer], lambda: read(measurer.weights()))[name]

    @property
    def unembedding(self) -> Float[np.ndarray, "d_model vocab"]:
        """`W_U`, times the logit scale if the model has one. No norm is folded in."""
        return self._from_weights(matrices.read_unembedding, "readout")["rows"].T

    @property
    def unembedding_bias(self) -> Float[np.ndarray, " vocab"]:
        return self._from_weights(matrices.read_unembedding, "readout")["bias"]

    @property
    def final_norm(self) -> matrices.FinalNorm:
        return matrices.as_norm(self._from_weights(matrices.read_norm, "readout"))

    @property
    def head_output_weights(self) -> Float[np.ndarray, "layer head d_head d_model"]:
        """`W_O`: a head adds `z @ W_O[layer, head]` to the residual stream."""
        return self._from_weights(matrices.read_head_outputs, "components", "heads")["W_O"]

    @property
    def bridge(self) -> Any:
        """The `TransformerBridge`. It is shared: leave no hook on it, and change no weight."""
        return self._measurer.weights().lend(self.bos)

    def cache_key(self) -> list[Any]:
        return [self._measurer.weights_id.key, self._as_loaded.bos, self._as_loaded.chat]

    def forget(self) -> None:
        """Drop the unedited passes that are kept in memory, as a timing must."""
        self._measurer.weights().recent_outputs.clear()

    def check_untouched(self) -> None:
        """Raise if the shared bridge was left with a hook or with changed weights."""
        SLOT.check_untouched()

    def _from_weights(self, read: Callable[[Any], Arrays], *parts: str) -> Arrays:
        measurer = self._measurer
        return measurer.remember([read.__name__], lambda: read(measurer.weights_with(*parts)))
