"""Prompts and answers as token ids, and the positions that `at` names in them."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from numbers import Integral
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from pytest_claims.errors import ClaimsError
from pytest_claims.models.chat import ChatTemplate
from pytest_claims.models.loading.sources import ModelSource
from pytest_claims.models.loading.vocabulary import Vocabulary
from pytest_claims.prompts import Prompts
from pytest_claims.prompts.conversations import (
    Chat,
    Conversation,
    Message,
    format_of,
    is_messages,
)
from pytest_claims.prompts.rows import Spans
from pytest_claims.prompts.seams import Column, joined
from pytest_claims.prompts.sets import DrawnTokens

_TEXTS_KEPT = 65536
_REQUEST = "Write some text."
_ANCHORS = ("\n", ".", "1", "=")  # one of them seldom makes a token with what follows it


@dataclass(frozen=True)
class Span:
    """Every token of a slot. The slot's bare name means its last token only."""

    slot: str


Offsets = list[tuple[int, int]]
Text = str | Sequence[int]
PromptsLike = Prompts | Sequence[Text | Sequence[Message]] | Sequence[Message] | np.ndarray | str
At = str | Span | int | Sequence[int] | Sequence[Sequence[int]] | np.ndarray


@dataclass(frozen=True)
class Encoded:
    """One prompt as the model sees it."""

    index: int  # among the prompts that it came with
    ids: list[int]
    text: str | None  # with any chat template, and without `spaces`
    find_slots: Callable[[], dict[str, range]] = dict  # put off, since few calls name a slot
    spaces: str = ""  # those that it ended in. They belong to the next token
    chat: Chat = False
    is_prefilled: bool = False  # it ends inside the assistant's message

    @cached_property
    def slots(self) -> dict[str, range]:
        return self.find_slots()

    def __str__(self) -> str:
        shown = repr(self.ids if self.text is None else self.text)
        return f"Prompt {self.index} ({shown if len(shown) < 60 else shown[:57] + '...'})"


# Each call on the same prompts needs their tokens, if only to find its entry in the cache.
_encoded: WeakKeyDictionary[Prompts, tuple[Any, list[Encoded]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Encoder:
    checkpoint: ModelSource
    bos: bool | None  # None for what the tokenizer does
    replies: bool = False  # a plain text opens the assistant's turn

    @property
    def _vocabulary(self) -> Vocabulary:
        return self.checkpoint.vocabulary

    @property
    def starts_with_bos(self) -> bool:
        return self._vocabulary.adds_bos if self.bos is None else self.bos

    def prompts(self, prompts: PromptsLike, *, beside_chat: Chat = False) -> list[Encoded]:
        """A plain list that is set `beside_chat` prompts goes into the template as they do."""
        if not isinstance(prompts, Prompts):
            return self._prompts(prompts, beside_chat)
        settings = self._vocabulary, self.checkpoint.architecture.context, self.bos, self.replies
        if prompts not in _encoded or _encoded[prompts][0] != settings:
            _encoded[prompts] = settings, self._prompts(prompts, beside_chat)
        return [*_encoded[prompts][1]]

    def _prompts(self, prompts: PromptsLike, beside_chat: Chat) -> list[Encoded]:
        listed = [prompts] if is_messages(prompts) else getattr(prompts, "texts", prompts)
        texts = _as_texts(listed, "prompts")
        spans = getattr(prompts, "spans", None) or [{}] * len(texts)
        chat = getattr(prompts, "chat", beside_chat) or any(map(is_messages, texts))
        # A chat template has its own BOS, and ids that a tokenizer made have theirs already.
        is_bare = isinstance(prompts, DrawnTokens)
        return [
            self._prompt(index, text, slots, chat, is_bare or (isinstance(text, str) and not chat))
            for index, (text, slots) in enumerate(zip(texts, spans, strict=True))
        ]

    def answers(self, prompts: PromptsLike, answers: Any) -> list[list[int]]:
        """Each answer's tokens, as they follow `self.prompts(prompts)`."""
        encoded = self.prompts(prompts)
        texts = [answers] * len(encoded) if isinstance(answers, str) else answers
        texts = _as_texts(texts, "answers")
        if len(texts) != len(encoded):
            raise ClaimsError(f"Expected {len(encoded)} answers, one a prompt, not {len(texts)}.")
        if isinstance(answers, Column):
            texts = [
                text
                if p.chat and not p.is_prefilled
                else joined(p.text and p.text + p.spaces, text, answers.join, str(p))
                for p, text in zip(encoded, texts, strict=True)
            ]
        return [self._answer(*row) for row in zip(encoded, texts, strict=True)]

    def decode(self, ids: Iterable[int]) -> str:
        ids = [int(token) for token in ids]
        return self._vocabulary.backend.decode(ids, skip_special_tokens=False)

    def continuation(self, ids: list[int]) -> str:
        """SentencePiece drops the leading space of a text, so decode after a letter."""
        letter = self._tokenize("a")
        return self.decode([*letter, *ids]).removeprefix(self.decode(letter))

    def check_room(self, prompt: Encoded, added: int) -> None:
        limit = self.checkpoint.architecture.context
        if limit is not None and len(prompt.ids) + added > limit:
            more = f" and needs {added} more after it" if added else ""
            raise ClaimsError(
                f"{prompt} has {len(prompt.ids)} tokens{more}, which is past the context of "
                f"{self.checkpoint.name}: {limit} tokens. Shorten it."
            )

    def _prompt(self, index: int, text: Any, spans: Spans, chat: Chat, is_bare: bool) -> Encoded:
        if not (text.strip() if isinstance(text, str) else len(text)):
            raise ClaimsError(f"Prompt {index} is empty: there is no token to read.")
        if isinstance(text, str) or is_messages(text):
            said = text if isinstance(text, str) else Conversation.of(text, f"Prompt {index}")
            typed, places = self._typed(said, spans, chat, index)
            is_bare &= not self.replies
            whole = typed.rstrip(" ")
            if not (ids := self._tokenize(whole)):
                raise ClaimsError(f"Prompt {index} is empty once it is in the chat template.")
            find = partial(
                _slots_of, self._vocabulary, whole, dict.fromkeys(spans, (0, 0)) | places
            )
            is_prefilled = format_of(chat).continues(said)
            prompt = Encoded(index, ids, whole, find, typed[len(whole) :], chat, is_prefilled)
        else:
            slots = {name: range(*span) for name, span in spans.items()}
            prompt = Encoded(index, self.checked_ids(text, f"Prompt {index}"), None, slots.copy)
        if (self.bos or (is_bare and self.starts_with_bos)) and prompt.ids[0] != self._bos_id():
            later = partial(_one_later, prompt.find_slots)
            prompt = replace(prompt, ids=[self._bos_id(), *prompt.ids], find_slots=later)
        self.check_room(prompt, 0)
        return prompt

    def _typed(
        self, said: str | Conversation, spans: Spans, chat: Chat, index: int
    ) -> tuple[str, Spans]:
        """With any chat template, and where the slots then stand."""
        if isinstance(said, Conversation) or chat:
            return self._in_template(said, spans, chat, f"Prompt {index}")
        opening = self._in_template(_REQUEST, {}, True, "A prompt")[0] if self.replies else ""
        shift = len(opening)
        return opening + said, {name: (a + shift, b + shift) for name, (a, b) in spans.items()}

    def _in_template(
        self, said: str | Conversation, spans: Spans, chat: Chat, owner: str
    ) -> tuple[str, Spans]:
        template = ChatTemplate(self._vocabulary, format_of(chat), self.checkpoint.name)
        return template.around(said, spans, owner)

    def _answer(self, prompt: Encoded, answer: Text) -> list[int]:
        if not len(answer):
            raise ClaimsError(f"{prompt} has an empty answer.")
        if isinstance(answer, str):
            # Encoded together, the answer gets the tokens that it would have in running text.
            text = prompt.spaces + answer
            ids = (prompt.text and self._after(prompt.text, text)) or self._on_its_own(text)
            unknown_id, unknown = self._vocabulary.unknown_token
            if not ids or (unknown_id in ids and unknown not in answer):
                raise ClaimsError(
                    f"The tokenizer of {self.checkpoint.name} cannot spell {answer!r:.60}, the "
                    f"answer to prompt {prompt.index}. Leave that prompt out, or use another model."
                )
        else:
            ids = self.checked_ids(answer, f"The answer to prompt {prompt.index}")
        self.check_room(prompt, len(ids) - 1)
        return ids

    def _after(self, before: str, text: str) -> list[int] | None:
        """The tokens of a text that follows another; None if a token spans the two."""
        first, both = self._tokenize(before), self._tokenize(before + text)
        return both[len(first) :] if both[: len(first)] == first else None

    def _on_its_own(self, text: str) -> list[int]:
        """Without the space that SentencePiece puts at the start of any text."""
        options = [self._tokenize(text), *(self._after(anchor, text) for anchor in _ANCHORS)]
        found = [ids for ids in options if ids]
        return next(
            (ids for ids in found if self.continuation(ids) == text), found[-1] if found else []
        )

    def _tokenize(self, text: str) -> list[int]:
        return _tokenized(self._vocabulary, text).tolist()

    def checked_ids(self, ids: Sequence[int], owner: str) -> list[int]:
        size = self.checkpoint.architecture.d_vocab
        if all(type(token) is int and 0 <= token < size for token in ids):
            return list(ids)
        for token in ids:
            if (
                isinstance(token, bool)
                or not isinstance(token, Integral)
                or not 0 <= int(token) < size
            ):
                raise ClaimsError(f"{owner} holds {token!r}, but token ids are 0 to {size - 1}.")
        return [int(token) for token in ids]

    def _bos_id(self) -> int:
        if self._vocabulary.bos_id is None:
            raise ClaimsError(f"bos=True needs a BOS token: {self.checkpoint.name} has none.")
        return self._vocabulary.bos_id


@lru_cache(_TEXTS_KEPT)
def _tokenized(vocabulary: Vocabulary, text: str) -> array[int]:
    return array("I", vocabulary.backend.encode(text, add_special_tokens=False).ids)


def _slots_of(vocabulary: Vocabulary, text: str, spans: Spans) -> dict[str, range]:
    offsets = vocabulary.backend.encode(text, add_special_tokens=False).offsets
    return {name: _covering(offsets, *span) for name, span in spans.items()}


def _one_later(find_slots: Callable[[], dict[str, range]]) -> dict[str, range]:
    return {name: range(span.start + 1, span.stop + 1) for name, span in find_slots().items()}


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
    if any(isinstance(each, bool | np.bool_) for each in listed):
        raise ClaimsError("`at` takes positions, not a mask. Use np.flatnonzero(mask).")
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
        is_unclear = f"{name}.2" in prompt.slots and name not in prompt.slots
        which = " Its value also stands inside a longer name, so choose by number." * is_unclear
        which += " The chat template drops or rewrites it." * bool(
            prompt.chat and name in prompt.slots
        )
        raise ClaimsError(f"{prompt} has no slot {name!r}. It has: {known}.{which}")
    return prompt.slots[name]


def _covering(offsets: list[tuple[int, int]], start: int, end: int) -> range:
    first = bisect_right(offsets, start, key=itemgetter(1))
    last = bisect_left(offsets, end, key=itemgetter(0))
    return range(first, last) if first < last else range(0)


def _as_texts(texts: Any, noun: str) -> list[Any]:
    listed = texts.tolist() if hasattr(texts, "tolist") else texts
    listed = [listed] if isinstance(listed, str) else listed
    if not isinstance(listed, Sequence) or not listed:
        raise ClaimsError(f"Expected a list of {noun}, but found {texts!r}.")
    rows = [text.tolist() if hasattr(text, "tolist") else text for text in listed]
    for row in rows:
        if not isinstance(row, Sequence):
            raise ClaimsError(f"Expected {noun} as text or lists of token ids, but found {row!r}.")
    return rows
