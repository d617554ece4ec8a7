"""Prompts and answers as token ids, and the positions that `at` names in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimsError
from pytest_claims.models.checkpoint import Checkpoint
from pytest_claims.prompts import Prompts


@dataclass(frozen=True)
class Span:
    """Every token of a slot. The slot's bare name means its last token only."""

    slot: str


Text = str | Sequence[int]
PromptsLike = Prompts | Sequence[Text] | np.ndarray | str
At = str | Span | int | Sequence[int] | Sequence[Sequence[int]] | np.ndarray


@dataclass(frozen=True)
class Encoded:
    """One prompt as the model sees it."""

    index: int  # among the prompts that it came with
    ids: list[int]
    slots: dict[str, range]
    text: str | None

    def __str__(self) -> str:
        shown = repr(self.ids if self.text is None else self.text)
        return f"Prompt {self.index} ({shown if len(shown) < 60 else shown[:57] + '...'})"


@dataclass(frozen=True)
class Encoder:
    checkpoint: Checkpoint
    bos: bool

    def prompts(self, prompts: PromptsLike, *, strip: bool = False) -> list[Encoded]:
        texts = _as_texts(getattr(prompts, "texts", prompts), "prompts")
        spans = getattr(prompts, "spans", None) or [{}] * len(texts)
        chat = getattr(prompts, "chat", False)
        return [
            self._prompt(index, text, slots, chat, strip)
            for index, (text, slots) in enumerate(zip(texts, spans, strict=True))
        ]

    def answers(self, prompts: PromptsLike, answers: Any) -> list[list[int]]:
        """Each answer's tokens, as they follow `self.prompts(prompts, strip=True)`."""
        typed, stripped = self.prompts(prompts), self.prompts(prompts, strip=True)
        texts = [answers] * len(typed) if isinstance(answers, str) else answers
        texts = _as_texts(texts, "answers")
        if len(texts) != len(typed):
            raise ClaimsError(f"Expected {len(typed)} answers, one a prompt, not {len(texts)}.")
        return [self._answer(*row) for row in zip(typed, stripped, texts, strict=True)]

    def check_room(self, prompt: Encoded, added: int) -> None:
        limit = self.checkpoint.architecture.context
        if limit is not None and len(prompt.ids) + added > limit:
            more = f" and needs {added} more after it" if added else ""
            raise ClaimsError(
                f"{prompt} has {len(prompt.ids)} tokens{more}, which is past the context of "
                f"{self.checkpoint.name}: {limit} tokens. Shorten it."
            )

    def _prompt(
        self, index: int, text: Text, spans: dict[str, tuple[int, int]], chat: bool, strip: bool
    ) -> Encoded:
        if not (text.strip() if isinstance(text, str) else len(text)):
            raise ClaimsError(f"Prompt {index} is empty: there is no token to read.")
        if isinstance(text, str):
            whole = self._as_chat(text) if chat else text
            shift = whole.rfind(text.strip()) - (len(text) - len(text.lstrip())) if chat else 0
            whole = whole.rstrip(" ") if strip else whole
            ids, offsets = self._tokenize(whole)
            slots = {
                name: _covering(offsets, a + shift, b + shift) for name, (a, b) in spans.items()
            }
        else:
            whole, ids = None, self.checked_ids(text, f"Prompt {index}")
            slots = {name: range(*span) for name, span in spans.items()}
        if self.bos and ids[0] != self._bos_id():
            ids = [self._bos_id(), *ids]
            slots = {name: range(span.start + 1, span.stop + 1) for name, span in slots.items()}
        prompt = Encoded(index, ids, slots, whole)
        self.check_room(prompt, 0)
        return prompt

    def _answer(self, typed: Encoded, prompt: Encoded, answer: Text) -> list[int]:
        if not len(answer):
            raise ClaimsError(f"{prompt} has an empty answer.")
        if not isinstance(answer, str):
            ids = self.checked_ids(answer, f"The answer to prompt {prompt.index}")
        elif typed.text is None or prompt.text is None:
            ids = self._tokenize(answer)[0]
        else:
            # A trailing space belongs to the answer's first token, so the two are encoded together.
            alone, joint = self._tokenize(prompt.text)[0], self._tokenize(typed.text + answer)[0]
            merged = joint[: len(alone)] != alone
            moved_spaces = typed.text[len(prompt.text) :]
            ids = self._tokenize(moved_spaces + answer)[0] if merged else joint[len(alone) :]
        self.check_room(prompt, len(ids) - 1)
        return ids

    def _tokenize(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        backend = self.checkpoint.tokenizer.backend_tokenizer
        # A tokenizer.json can carry its own truncation and padding, and both would be silent.
        backend.no_truncation()
        backend.no_padding()
        encoding = backend.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def checked_ids(self, ids: Sequence[int], owner: str) -> list[int]:
        size = self.checkpoint.architecture.d_vocab
        for token in ids:
            if not isinstance(token, Integral) or not 0 <= int(token) < size:
                raise ClaimsError(f"{owner} holds {token!r}, but token ids are 0 to {size - 1}.")
        return [int(token) for token in ids]

    def _as_chat(self, text: str) -> str:
        tokenizer = self.checkpoint.tokenizer
        if not tokenizer.chat_template:
            raise ClaimsError(f"chat=True needs a chat template: {self.checkpoint.name} has none.")
        message = {"role": "user", "content": text}
        return tokenizer.apply_chat_template([message], tokenize=False, add_generation_prompt=True)

    def _bos_id(self) -> int:
        token = getattr(self.checkpoint.config, "bos_token_id", None)
        if token is None:
            raise ClaimsError(f"bos=True needs a BOS token: {self.checkpoint.name} has none.")
        return token


def positions_in(prompt: Encoded, at: At, n_prompts: int) -> Sequence[int]:
    """The positions that `at` names in one of `n_prompts` prompts."""
    length = len(prompt.ids)
    if isinstance(at, Span):
        return _slot(prompt, at.slot)
    if isinstance(at, str):
        if at in ("all", "last"):
            return range(0 if at == "all" else length - 1, length)
        return _slot(prompt, at)[-1:]
    listed: Any = at if np.iterable(at) else [at]
    if len(listed) and np.iterable(listed[0]):
        if len(listed) != n_prompts:
            raise ClaimsError(f"`at` has {len(listed)} lists of positions for {n_prompts} prompts.")
        listed = listed[prompt.index]
    if not len(listed) or not all(
        isinstance(p, Integral) and -length <= int(p) < length for p in listed
    ):
        raise ClaimsError(f"{prompt} has {length} tokens, so it has no position {listed!r}.")
    return [int(position) % length for position in listed]


def is_single(at: At) -> bool:
    return at != "all" if isinstance(at, str) else isinstance(at, Integral)


def _slot(prompt: Encoded, name: str) -> range:
    if not prompt.slots.get(name):
        known = ", ".join(["last", "all", *(slot for slot, span in prompt.slots.items() if span)])
        raise ClaimsError(f"{prompt} has no slot {name!r}. It has: {known}.")
    return prompt.slots[name]


def _covering(offsets: list[tuple[int, int]], start: int, end: int) -> range:
    inside = [index for index, (a, b) in enumerate(offsets) if a < end and b > start]
    return range(inside[0], inside[-1] + 1) if inside else range(0)


def _as_texts(texts: Any, noun: str) -> list[Text]:
    listed = texts.tolist() if hasattr(texts, "tolist") else texts
    listed = [listed] if isinstance(listed, str) else listed
    if not isinstance(listed, Sequence) or not listed:
        raise ClaimsError(f"Expected a list of {noun}, but found {texts!r}.")
    rows = [text.tolist() if hasattr(text, "tolist") else text for text in listed]
    for row in rows:
        if not isinstance(row, Sequence):
            raise ClaimsError(f"Expected {noun} as text or lists of token ids, but found {row!r}.")
    return rows
