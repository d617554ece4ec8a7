PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: claims reference test lint sabotage architectures benchmark

claims: $(INSTALLED)
	$(BIN)/pytest claims/ $(ARGS)

reference: $(INSTALLED)
	PYTEST_CLAIMS_CACHE_GB=20 $(BIN)/pytest claims/ --claims-model=reference --claims-slow \
		--claims-report=reports/reference $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest tests/ $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

sabotage: $(INSTALLED)
	$(BIN)/python tests/sabotage.py

architectures: $(INSTALLED)
	$(BIN)/python tests/architectures.py

benchmark: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python -m benchmarks $(ARGS)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
