PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable

.PHONY: demo test lint

demo: .venv/product
	$(BIN)/doe run studies/digits.yaml --workers 2

test: .venv/installed
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/product: pyproject.toml $(BIN)/uv
	$(INSTALL) .
	touch $@

.venv/installed: pyproject.toml $(BIN)/uv
	$(INSTALL) ".[dev]"
	touch $@

# uv installs several times faster than pip, and a fresh machine can get it from pip.
$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
