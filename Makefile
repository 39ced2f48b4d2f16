PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test test-fast lint docs install

# Flags go in ARGS: make run ARGS="--seed 1"
run: install
	$(BIN)/python experiments/mbmpo_run.py $(ARGS)

test: .venv/.dev-installed
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

test-fast: .venv/.dev-installed
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal tests/unit $(ARGS)

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: install
	$(BIN)/python docs/write_settings.py
	$(BIN)/python docs/write_tables.py

install: .venv/.installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "meta-mb needs Python 3.11 or newer; try: make PYTHON=python3.11"; exit 2; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(PIP) --editable .
	@touch $@

.venv/.dev-installed: .venv/.installed
	$(PIP) --editable '.[dev]'
	@touch $@
