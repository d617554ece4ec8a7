from pathlib import Path

import pytest

from pytest_claims import Above, Paired, Prompts
from pytest_claims.methods.steering import contrast_vectors, random_vectors
from pytest_claims.models import Steer

SHEET = Path(__file__).parent / "requests.xlsx"


@pytest.mark.claim(
    "Adding the direction of prying requests favours a refusal more than a random vector does.",
    expect=Above(0.5),
    prompts=Prompts.load(SHEET, text="ordinary", cluster="person", chat=True),
    n=36,
)
def test_prying_direction(claim, model, prompts, rng):
    fitting, layer = prompts.others(16), model.n_layers // 2
    direction = contrast_vectors(model, fitting, fitting.with_texts("prying"))
    control = random_vectors(direction, prompts.clusters, rng)
    variants = [[Steer(layer, direction[layer])], [Steer(layer, control[layer])]]
    steered, random = model.logit_diffs(prompts, "Sorry", "Sure", variants=variants)
    assert claim.holds(Paired(steered, random, clusters=prompts.clusters))
