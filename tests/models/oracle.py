"""The slow, obvious way to do what the runner does: one sequence, plain hooks, a separate copy."""

import torch
from transformer_lens.model_bridge import TransformerBridge

from pytest_claims.models import Ablate, Attn, Embed, Head, Mlp, Patch, PerPrompt, Resid, Steer

POINTS = {Resid: "hook_out", Attn: "hook_attn_out", Mlp: "hook_mlp_out", Head: "attn.hook_z"}


def hook_name(site):
    return "blocks.0.hook_in" if site == Embed() else f"blocks.{site.layer}.{POINTS[type(site)]}"


def view(activation, site, length):
    """`[position, width]` of one site, sharing memory with `activation`."""
    if isinstance(site, Head):
        return activation[0, :, site.head]
    return activation.view(length, -1)


def named_positions(at, prompt_length, length):
    if at == "all":
        return list(range(length))
    if at == "last":
        return list(range(prompt_length - 1, length))
    return [at % prompt_length]


class Oracle:
    def __init__(self, name):
        self.bridge = TransformerBridge.boot_transformers(str(name), dtype=torch.float32).eval()

    def run(self, ids, edits=(), index=0, prompt_length=None, read=None):
        """Log-probabilities at each position, or what the hook `read` saw."""
        own = [e.edits[index] if isinstance(e, PerPrompt) else e for e in edits]
        hooks = [self._hook(edit, index, prompt_length or len(ids), len(ids)) for edit in own]
        seen = []
        if read:
            hooks.append((read, lambda activation, hook: seen.append(activation.clone())))
        with torch.no_grad():
            logits = self.bridge.run_with_hooks(torch.tensor([ids]), fwd_hooks=hooks)
        return seen[0] if read else logits[0].log_softmax(-1)

    def activation(self, ids, site, edits=(), index=0):
        return view(self.run(ids, edits, index, read=hook_name(site)), site, len(ids))

    def answer_logprob(self, ids, answer, edits=(), index=0):
        logprobs = self.run(ids + answer, edits, index, len(ids))
        return sum(logprobs[len(ids) - 1 + i, token].item() for i, token in enumerate(answer))

    def generate(self, ids, count, edits=(), index=0, stop=None):
        new = []
        while len(new) < count:
            token = self.run(ids + new, edits, index, len(ids))[-1].argmax().item()
            if token == stop:
                break
            new.append(token)
        return new

    def _hook(self, edit, index, prompt_length, length):
        site = Resid(edit.layer) if isinstance(edit, Steer) else edit.site
        if isinstance(edit, Patch):
            source = edit.source[index]
            positions = named_positions(edit.at, prompt_length, prompt_length)
            donor = self.activation(source, site)[
                named_positions(edit.at, len(source), len(source))
            ]
        else:
            positions = named_positions(edit.at, prompt_length, length)

        def own(vector):
            vector = torch.as_tensor(vector, dtype=torch.float32)
            return vector[index] if vector.ndim == 2 else vector

        def hook(activation, hook):
            activation = activation.clone(memory_format=torch.contiguous_format)
            rows = view(activation, site, length)
            if isinstance(edit, Patch):
                rows[positions] = donor
            elif isinstance(edit, Ablate):
                rows[positions] = 0 if isinstance(edit.to, str) else own(edit.to)
            elif isinstance(edit, Steer):
                rows[positions] += own(edit.vector)
            else:
                unit = own(edit.direction) / own(edit.direction).norm()
                rows[positions] -= torch.outer(rows[positions] @ unit, unit)
            return activation

        return hook_name(site), hook
