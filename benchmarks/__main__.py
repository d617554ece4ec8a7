"""`python -m benchmarks`: time everything beside its peers, and check that the results agree."""

import argparse
import secrets

from benchmarks import models, statistics
from benchmarks.workloads import SIZES

PARTS = ["statistics", "models", "growth"]
MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"Seed {options.seed}")
    if "statistics" in options.parts:
        statistics.compare(options.seed)
    for name in options.models if "models" in options.parts else []:
        for size in options.sizes:
            models.compare(name, size, options.seed)
    if "growth" in options.parts:
        models.growth(options.models[0], options.seed)


if __name__ == "__main__":
    main()
