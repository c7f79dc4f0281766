PYTHON ?= python3
BIN := .venv/bin

.PHONY: check test lint

check: .venv/installed  ## Run the gate on the bundled families.
	$(BIN)/check-golden

test: .venv/installed  ## Run the tests.
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q harness
	touch $@
