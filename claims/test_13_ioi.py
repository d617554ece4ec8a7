"""Indirect object identification: Wang et al. 2022 (arXiv 2211.00593).

"When Mary and John went to the store, John gave a drink to" should go on with "Mary". The logit
difference is that name's logit minus the repeated name's.
"""

import pytest

from fixtures.ioi import (
    NAME_MOVERS,
    NEGATIVE_MOVERS,
    ablation_at_last,
    logit_diffs,
    measured_attribution,
    require_ablation_at_last,
    require_ioi,
    written_by,
)
from fixtures.known_figures import first_rows, mean_bars
from fixtures.sources import GPT2, KNOWN_RESULTS
from pytest_claims import Above, Below, Mean, Rate, Ratio


@pytest.mark.claim(
    "The model prefers the indirect object's name to the subject's.",
    expect=Above(0.9),
    prompts="ioi",
    n=288,
    source=KNOWN_RESULTS,
    found="On 99.3% of prompts, in GPT-2 (Wang et al. 2022).",
    upheld=True,
)
def test_ioi_is_solved(claim, model, prompts):
    differences = logit_diffs(model, prompts)
    claim.examples(first_rows(prompts.texts, {"logit difference": differences}))
    assert claim.holds(Rate(differences > 0, clusters=prompts.clusters))


@pytest.mark.claim(
    "Three name movers write more than half of the logit difference.",
    expect=Above(0.5),
    prompts="ioi",
    n=144,
    models=[GPT2],
    source=KNOWN_RESULTS,
    found="Heads 9.9, 9.6 and 10.0 copy the name that they attend to (Wang et al. 2022).",
    upheld=True,
    note="Their part can pass 1, because other heads write against the answer.",
)
def test_name_movers_write_the_answer(claim, model, prompts):
    parts = measured_attribution(claim, model, prompts)
    written = written_by(parts, NAME_MOVERS)
    claim.examples(first_rows(prompts.texts, {"name movers": written, "in all": parts.total}))
    assert claim.holds(Ratio(written, parts.total, clusters=prompts.clusters))


@pytest.mark.claim(
    "Two negative name movers write against the right name.",
    expect=Below(0),
    prompts="ioi",
    n=144,
    models=[GPT2],
    source=KNOWN_RESULTS,
    found="Heads 10.7 and 11.10 lower the logit difference (Wang et al. 2022).",
    upheld=True,
)
def test_negative_movers_oppose(claim, model, prompts):
    parts = measured_attribution(claim, model, prompts)
    written = written_by(parts, NEGATIVE_MOVERS)
    claim.examples(first_rows(prompts.texts, {"negative movers": written, "in all": parts.total}))
    assert claim.holds(Mean(written, clusters=prompts.clusters))


@pytest.mark.claim(
    "Without the name movers, other heads keep more than half of the logit difference.",
    expect=Above(0.5),
    prompts={"ABBA": "ioi_abba", "BABA": "ioi_baba"},
    n=144,
    models=[GPT2],
    source=KNOWN_RESULTS,
    found="Losing the three name movers costs only 5% (Wang et al. 2022).",
    upheld=True,
    note="At the last token, the heads are set to their mean over three-name prompts of all "
    "templates. In ABBA the indirect object is named first.",
)
@pytest.mark.parametrize("order", ["ABBA", "BABA"])
def test_backup_heads_compensate(claim, model, prompts, order):
    require_ioi(claim, model, prompts)
    require_ablation_at_last(claim, model, prompts)
    removal = ablation_at_last(NAME_MOVERS, prompts)
    intact, without = logit_diffs(model, prompts, variants=[[], [removal]])
    columns = {"intact": intact, "without the name movers": without}
    claim.figure(mean_bars(columns, prompts.clusters, "logit difference"), f"The order {order}.")
    claim.examples(first_rows(prompts.texts, columns), "Logit differences.")
    assert claim.holds(Ratio(without, intact, clusters=prompts.clusters))
