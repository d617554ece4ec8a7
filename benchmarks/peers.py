"""TransformerLens and nnsight, used well.

Both run batches sorted by length, hook only what is needed, unembed only the last token, stop after
the last layer that is read, and generate with a KV cache. Each takes one variant a call.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoModelForCausalLM

BATCH = 32


class Tap(NamedTuple):
    point: str  # "z", "pattern" or "resid"
    layer: int
    # Takes the activation and the batch's prompt indices. It edits in place, or returns a reading.
    act: Callable[[torch.Tensor, np.ndarray], torch.Tensor | None]


class Peer:
    def forward(
        self, inputs: dict[str, Any], taps: list[Tap], rows: np.ndarray, stop: bool
    ) -> tuple[list[Any], Any]:
        """What the taps returned, and the model's output unless told to stop at the last tap."""
        raise NotImplementedError

    def read(self, prompts: list[list[int]], taps: list[Tap]) -> np.ndarray:
        """`[prompt, tap, ...]`"""
        return self._in_order(
            prompts, lambda inputs, rows: torch.stack(self.forward(inputs, taps, rows, True)[0], 1)
        )

    def score(
        self, prompts: list[list[int]], taps: list[Tap], reduce: Callable[..., torch.Tensor]
    ) -> np.ndarray:
        """`reduce` of the last token's logits, by prompt."""
        return self._in_order(
            prompts,
            lambda inputs, rows: reduce(self.forward(inputs, taps, rows, False)[1].logits[:, -1]),
        )

    def generate(self, prompts: list[list[int]], taps: list[Tap], count: int) -> np.ndarray:
        def continue_batch(inputs: dict[str, Any], rows: np.ndarray) -> torch.Tensor:
            new = []
            for _ in range(count):
                output = self.forward(inputs | {"use_cache": True}, taps, rows, False)[1]
                new.append(output.logits[:, -1].argmax(-1, keepdim=True))
                inputs |= {
                    "input_ids": new[-1],
                    "attention_mask": torch.cat([inputs["attention_mask"], new[-1] * 0 + 1], 1),
                    "position_ids": inputs["position_ids"][:, -1:] + 1,
                    "past_key_values": output.past_key_values,
                }
            return torch.cat(new, 1)

        return self._in_order(prompts, continue_batch)

    def _in_order(self, prompts: list[list[int]], run: Callable[..., torch.Tensor]) -> np.ndarray:
        with torch.no_grad():
            done = [(rows, run(inputs, rows).numpy()) for inputs, rows in _batches(prompts)]
        order, results = (np.concatenate(parts) for parts in zip(*done, strict=True))
        return results[np.argsort(order)]


class _Stop(Exception):
    pass


class TransformerLens(Peer):
    def __init__(self, name: str) -> None:
        from transformer_lens.model_bridge import TransformerBridge

        self.bridge = TransformerBridge.boot_transformers(name, dtype=torch.float32, device="cpu")

    def forward(
        self, inputs: dict[str, Any], taps: list[Tap], rows: np.ndarray, stop: bool
    ) -> tuple[list[Any], Any]:
        points = {"z": "attn.hook_z", "pattern": "attn.hook_pattern", "resid": "hook_out"}
        readings, output = [], None

        def hook_for(tap: Tap) -> Callable[..., torch.Tensor]:
            def hook(value: torch.Tensor, hook: Any) -> torch.Tensor:
                readings.append(tap.act(value.flatten(2) if tap.point == "z" else value, rows))
                if stop and tap is taps[-1]:
                    raise _Stop
                return value

            return hook

        hooks = [(f"blocks.{tap.layer}.{points[tap.point]}", hook_for(tap)) for tap in taps]
        with self.bridge.hooks(fwd_hooks=hooks), suppress(_Stop):
            output = self.bridge.original_model(**inputs)
        return readings, output


class Nnsight(Peer):
    def __init__(self, name: str) -> None:
        import nnsight

        self.plain = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        self.model = nnsight.NNsight(self.plain)
        is_gpt2 = self.plain.config.model_type == "gpt2"
        self.blocks = self.model.transformer.h if is_gpt2 else self.model.model.layers
        self.attention = "attn" if is_gpt2 else "self_attn"
        self.projection = {"gpt2": "c_proj", "phi": "dense"}.get(
            self.plain.config.model_type, "o_proj"
        )

    def forward(
        self, inputs: dict[str, Any], taps: list[Tap], rows: np.ndarray, stop: bool
    ) -> tuple[list[Any], Any]:
        wanted = "eager" if any(tap.point == "pattern" for tap in taps) else "sdpa"
        if self.plain.config._attn_implementation != wanted:
            self.plain.set_attn_implementation(wanted)
        readings, outputs = [], [None]
        with self.model.trace(**inputs) as tracer:
            for tap in taps:
                readings.append(tap.act(self._activation(tap), rows))
            if stop:
                tracer.stop()
            outputs.append(self.model.output)
        return readings, outputs[-1]

    def _activation(self, tap: Tap) -> torch.Tensor:
        if tap.point == "resid":
            return self.blocks[tap.layer].output
        attention = getattr(self.blocks[tap.layer], self.attention)
        return (
            getattr(attention, self.projection).input if tap.point == "z" else attention.output[1]
        )


def _batches(prompts: list[list[int]]) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Padded on the left, so that position -1 is every prompt's last token."""
    order = np.argsort([len(prompt) for prompt in prompts], kind="stable")
    for rows in np.array_split(order, -(-len(order) // BATCH)):
        width = len(prompts[rows[-1]])
        ids = torch.tensor([[-1] * (width - len(prompts[row])) + prompts[row] for row in rows])
        mask = (ids >= 0).long()
        inputs = {
            "input_ids": ids.clamp(min=0),
            "attention_mask": mask,
            "position_ids": (mask.cumsum(1) - 1).clamp(min=0),
        }
        yield inputs | {"logits_to_keep": 1, "use_cache": False}, rows
