"""Is the map of tasks a control lever? Steering with the difference of two tasks' centroids."""

import numpy as np
import pytest

from fixtures.sources import KNOWN_RESULTS, TRUNK_AND_BRANCH
from fixtures.steering import (
    ANSWER_TOKENS,
    CHOOSING_PROMPTS,
    JUDGED_COUNTRIES,
    ROUTES,
    STEERING_FILES,
    apply,
    capital_accuracy,
    f_without_each_prompt,
    find_spikes,
    jackknifed_correlation,
    target_accuracy,
    tune_answers,
    tune_capitals,
    tune_form,
)
from fixtures.steering_reports import (
    require_ability,
    require_form,
    require_steerable,
    show_outcome,
    show_raw_hits,
    show_spikes,
    show_sweep,
)
from pytest_claims import Above, Paired, Ratio, Statistic
from pytest_claims.methods.steering import steer, sweep

each_route = pytest.mark.parametrize("route", list(ROUTES))
SEEN = {"arithmetic_to_sorting": "sums_seen", "fact_to_comparison": "cities_seen"}


@pytest.mark.claim(
    "Adding the copy→capital vector makes held-out countries give their capital, more often than "
    "a random vector of equal norm does.",
    expect=Above(0.1),
    prompts="countries",
    n=JUDGED_COUNTRIES,
    source=KNOWN_RESULTS,
    found="A difference of mean activations can switch a model from one task to another.",
    upheld=True,
    note="The two tasks share one format, and the layer is chosen on other countries. Steering "
    "can only bring out the capitals that a model knows, so its unsteered accuracy is given too.",
)
def test_matched_steering_works(claim, model, prompts, rng):
    outcome = apply(model, tune_capitals(model, prompts.others(CHOOSING_PROMPTS)), prompts, rng)
    show_outcome(claim, model, outcome)
    claim.note(f"Asked directly, the model gives {capital_accuracy(model, prompts):.0%} of them.")
    assert claim.holds(outcome.over_random())


@each_route
@pytest.mark.claim(
    "At its best layer and strength, the difference of two tasks' centroids makes the model give "
    "the other task's form of answer, more often than a random vector of equal norm does.",
    expect=Above(0.1),
    prompts=SEEN,
    n=144,
    files=STEERING_FILES,
    source=TRUNK_AND_BRANCH,
    found="Hit rates were near 0 at most layers. One spike failed on new prompts, and the other "
    "was a repetition loop.",
    upheld=False,
    note="New items, in the three wordings that the vector came from. The checker is the "
    "source's, and sees only form: two commas or list markers, or a comparison word. A repetition "
    "loop is a miss. The model must give that form when it is asked for the target task.",
)
def test_steering_works(claim, model, prompts, rng, route):
    require_form(claim, model, ROUTES[route])
    outcome = apply(model, tune_form(model, ROUTES[route]), prompts, rng)
    show_outcome(claim, model, outcome)
    assert claim.holds(outcome.over_random())


@each_route
@pytest.mark.claim(
    "On prompts that are valid for both tasks, steering makes the model give the other task's "
    "right answer, more often than a random vector of equal norm does.",
    expect=Above(0.1),
    prompts={
        "arithmetic_to_sorting": "arithmetic_or_sorting",
        "fact_to_comparison": "fact_or_comparison",
    },
    n=144,
    files=STEERING_FILES,
    source=TRUNK_AND_BRANCH,
    found="Its checker looked at form, not at whether an answer was right.",
    control_for="steering_works",
    note="Ours. The vector and its setting come from other items of the same two questions. The "
    "opposite answer (descending order, the smaller country) counts against a hit, since naming "
    "either of two countries would be right half of the time.",
)
def test_steering_gives_right_answers(claim, model, prompts, rng, route):
    others = prompts.others(40)
    require_steerable(claim, model)
    require_ability(claim, "the right answer", *target_accuracy(model, others, ROUTES[route]))
    outcome = apply(model, tune_answers(model, others), prompts, rng, ANSWER_TOKENS)
    show_outcome(claim, model, outcome)
    assert claim.holds(
        Paired(outcome.hits, outcome.random_hits, clusters=prompts.clusters, range=(-1, 1))
    )


@each_route
@pytest.mark.claim(
    "The same vector, layer and strength bring about the other task's form on unseen wordings, "
    "more often than a random vector of equal norm does.",
    expect=Above(0.1),
    prompts={"arithmetic_to_sorting": "sums_unseen", "fact_to_comparison": "cities_unseen"},
    n=288,
    per_cluster=2,
    files=STEERING_FILES,
    source=TRUNK_AND_BRANCH,
    found="The arithmetic→sorting spike fell to 0% on out-of-distribution prompts.",
    upheld=False,
    note="The prompts keep their last line, so only the wording and the item are new. A "
    "repetition loop is a miss.",
)
def test_steering_generalises(claim, model, prompts, rng, route):
    require_form(claim, model, ROUTES[route])
    outcome = apply(model, tune_form(model, ROUTES[route]), prompts, rng)
    show_outcome(claim, model, outcome)
    assert claim.holds(outcome.over_random())


@each_route
@pytest.mark.claim(
    "Steering succeeds at the layers where the tasks lie furthest apart: over layers, its hit "
    "rate correlates with F.",
    expect=Above(0.7),
    prompts="tasks",
    n=180,
    per_cluster=10,
    cluster="item",
    files=STEERING_FILES,
    source=TRUNK_AND_BRANCH,
    found="The correlation was 0.05 to 0.11, with isolated spikes in the hit rate.",
    upheld=False,
    note="At the source's size, three wordings a task, with its raw hits, loops included. The "
    "vector and strength come from other items in those wordings. F rests on all 180 prompts, and "
    "the hit rate on the source task's 30. The interval holds only if some layer reaches 50%.",
)
def test_steering_tracks_geometry(claim, model, prompts, route):
    route = ROUTES[route]
    require_form(claim, model, route)
    spikes = find_spikes(model, prompts, route)
    claim.requires(spikes.peak >= 0.5, f"There is no spike: at most {spikes.peak:.0%} are hits.")
    is_source = np.array(prompts["task"]) == route.source
    made = sweep(model, prompts[is_source], spikes.vectors, spikes.grid)
    f = f_without_each_prompt(model, prompts)[:, spikes.grid.layers]
    show_spikes(claim, spikes.grid, made, route, f[0])
    r = jackknifed_correlation(f, made.passing(route.checker)[:, 0], is_source)
    assert claim.holds(
        Statistic.from_values(r, clusters=None, strata=prompts.clusters, scale="atanh")
    )


@each_route
@pytest.mark.claim(
    "Where steering scores best on the form checker, its hits are not repetition loops.",
    expect=Above(0.9),
    prompts=SEEN,
    n=144,
    files=STEERING_FILES,
    source=TRUNK_AND_BRANCH,
    found='The 95% spike for fact→comparison was a loop: "not the bigger, bigger, bigger, bigger".',
    upheld=False,
    note="The loop detector is ours; the source read its outputs. Enough hits means 40% of the "
    "prompts that chose the setting, which promises about 58 in 144. The source reports the loop "
    "for fact→comparison only; both routes are tested.",
)
def test_keyword_hits_are_real(claim, model, prompts, route):
    checker = ROUTES[route].checker
    require_steerable(claim, model)
    tuning = tune_form(model, ROUTES[route])
    passed = tuning.steered.passing(checker)
    show_sweep(claim, tuning.grid, "Raw hits and loops", hits=passed, loops=tuning.steered.loops)
    rates = passed.mean(-1)
    claim.requires(rates.max() >= 0.4, f"Too few hits: at most {rates.max():.0%} at any setting.")
    setting = tuning.grid.best(rates)
    made = steer(model, prompts, tuning.vectors, setting)
    raw = made.passing(checker)
    show_raw_hits(claim, made, raw, setting)
    assert claim.holds(Ratio(made.hits(checker), raw, clusters=prompts.clusters, range=(0, 1)))
