"""Writes two checkpoints of a tiny model: before and after it learns odd from even."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from pytest_claims.models.testing import save_tiny_model

before = save_tiny_model("checkpoints/before")
model, tokenizer = (
    AutoModelForCausalLM.from_pretrained(before),
    AutoTokenizer.from_pretrained(before),
)
# The claim is judged on the numbers below 200.
texts = [f"{number}:{'eo'[number % 2]}" for number in range(200, 1000, 7)]
ids = tokenizer(texts, return_tensors="pt").input_ids
optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
for _ in range(40):
    logits = model(ids[:, :-1]).logits[:, -1]
    torch.nn.functional.cross_entropy(logits, ids[:, -1]).backward()
    optimiser.step()
    optimiser.zero_grad()
model.save_pretrained("checkpoints/after")
tokenizer.save_pretrained("checkpoints/after")
