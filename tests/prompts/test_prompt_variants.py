import pytest

from pytest_claims import ClaimsError, Prompts

COLUMNS = {"name": ["Al"], "thing": ["hat"], "other": ["Beatrice"], "ask": ["Who is it?"]}
CLEAN = Prompts(
    ["Al lost a hat, Al said"], [" so"], chat=True, columns=COLUMNS, slots=["name", "thing"]
)


def slots(prompts):
    return {name: prompts.texts[0][start:end] for name, (start, end) in prompts.spans[0].items()}


def test_each_use_of_a_slot_is_refilled_and_the_others_move():
    corrupt = CLEAN.with_slots(name="other")
    assert corrupt.texts == ["Beatrice lost a hat, Beatrice said"]
    assert slots(corrupt) == dict.fromkeys(["name", "name.1", "name.2"], "Beatrice") | {
        "thing": "hat"
    }
    assert (corrupt.answers, corrupt.clusters, corrupt.chat) == ([" so"], CLEAN.clusters, True)
    assert corrupt.with_slots(name="name").digest() == CLEAN.digest() != corrupt.digest()


def test_one_use_can_be_refilled_and_slots_can_swap():
    assert CLEAN.with_slots(**{"name.2": "other"}).texts == ["Al lost a hat, Beatrice said"]
    assert CLEAN.with_slots(name="thing", thing="name").texts == ["hat lost a Al, hat said"]


def test_another_column_becomes_the_text():
    asked = CLEAN.with_texts("Ask")
    assert (asked.texts, asked.spans, asked.chat) == (["Who is it?"], [{}], True)
    assert asked.clusters == CLEAN.clusters


def test_an_unknown_slot_or_column_is_named():
    with pytest.raises(ClaimsError, match="slot 'nmae'"):
        CLEAN.with_slots(nmae="other")
    with pytest.raises(ClaimsError, match="column 'ohter'"):
        CLEAN.with_slots(name="ohter")
    with pytest.raises(ClaimsError, match="column 'aks'"):
        CLEAN.with_texts("aks")
