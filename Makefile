PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-bounds test-oldest test-newest lint

demo: .venv/.installed
	$(BIN)/widesift demo

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2

test-bounds: test-oldest test-newest

test-newest: RESOLUTION := highest
test-oldest: RESOLUTION := lowest-direct
# Old libraries call what their own, newer, dependencies deprecate.
test-oldest: WARNINGS := -W ignore::DeprecationWarning
test-oldest test-newest: .venv/.installed-dev
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) build/$@
	$(BIN)/uv pip install --python build/$@ --resolution $(RESOLUTION) --editable '.[dev]'
	build/$@/bin/python -m pytest -n 2 $(WARNINGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed
