PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .venv-peers

.PHONY: install demo test test-slow lint wheel-test bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/xdl demo

test: install
	$(BIN)/pytest -n 2 --dist worksteal -m 'not slow'

test-slow: install
	$(BIN)/pytest -n 2 --dist worksteal -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for example in examples/*/prepare.py; do $(BIN)/mypy $$example || exit; done
	$(BIN)/lint-imports

wheel-test: install
	.ci/wheel-test

$(PEERS)/.installed: benchmarks/speed/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	touch $@

bench: install $(PEERS)/.installed
	$(BIN)/python -m benchmarks.speed
