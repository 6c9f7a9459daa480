PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PRODUCT := .venv/.product-installed
PEERS := .venv-peers
SERVERS := .venv-servers
LOWEST := .venv-lowest
# Each worker keeps to one thread. More threads would only compete for the same cores.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --dist worksteal --durations 10

# UV=1 installs with uv, which takes a fraction of pip's time but ignores its settings, such as a mirror.
ifdef UV
INSTALLER := $(BIN)/uv
install_into = $(INSTALLER) pip install --python $(1)/bin/python
else
install_into = $(1)/bin/python -m pip install
endif

.PHONY: install servers demo test test-slow test-soak test-lowest style lint wheel-test bench bench-real bench-speed bench-commands bench-gpu

install: $(INSTALLED)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# ruff is installed first and alone, so that `make style` need not wait for the rest.
$(BIN)/ruff: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt ruff

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet uv==0.14.0

# The product alone, without any extra. The installer shows its progress.
$(PRODUCT): pyproject.toml constraints.txt | $(BIN)/pip $(INSTALLER)
	$(call install_into,.venv) --constraint constraints.txt --editable .
	touch $@

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/ruff $(INSTALLER)
ifdef UV
	@# torch comes through pip, whose settings may lead to a build without gigabytes of CUDA libraries.
	$(BIN)/python -m pip install --quiet --no-deps --no-compile --constraint constraints.txt torch
endif
	$(call install_into,.venv) --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ $(PRODUCT)

servers: $(SERVERS)/.installed

$(SERVERS)/.installed: tests/servers.txt | $(INSTALLER)
	$(PYTHON) -m venv $(SERVERS)
	$(call install_into,$(SERVERS)) --quiet --requirement $<
	touch $@

demo: $(PRODUCT)
	$(BIN)/xdl demo

test: install
	$(PYTEST) -n 2 -m 'not slow and not soak'

# These tests often wait for a server or a schedule, so a third worker has work to do.
test-slow: install servers
	$(PYTEST) -n 3 -m 'slow and not soak'

test-soak: install
	$(PYTEST) -n 2 -m soak

$(LOWEST)/.installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv $(LOWEST)
	$(PYTHON) .ci/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/constraints.txt --editable '.[dev]'
	touch $@

test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest -n 2 -m 'not slow and not soak' $(TESTS)

style: $(BIN)/ruff
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

lint: install style
	$(BIN)/mypy
	for script in docs/generate.py scripts/*.py examples/*/*.py; do $(BIN)/mypy $$script || exit; done
	$(BIN)/lint-imports

wheel-test: install
	.ci/wheel-test $(abspath $(BIN)/python)

$(PEERS)/.installed: benchmarks/speed/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	touch $@

bench: bench-real bench-speed

bench-real: install
	$(BIN)/python -m benchmarks.real

bench-speed: install $(PEERS)/.installed
	$(BIN)/python -m benchmarks.speed

bench-commands: install $(PEERS)/.installed
	$(BIN)/python -m benchmarks.commands

bench-gpu: install
	$(BIN)/python -m benchmarks.gpu
