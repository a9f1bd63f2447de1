PYTHON ?= python3
BIN := .venv/bin
JOBS ?= 4

.PHONY: demo test lint bench

demo: .venv/demo.ready
	$(BIN)/streamsde demo $(ARGS)

test: .venv/test.ready
	$(BIN)/streamsde compile
	$(BIN)/pytest --numprocesses $(JOBS) --dist worksteal $(ARGS)

lint: .venv/test.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench.ready
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo.ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test.ready: pyproject.toml $(wildcard plugins/*/pyproject.toml) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test,lint$(EXTRAS)]' $(addprefix --editable ,$(wildcard plugins/*))
	touch $@ .venv/demo.ready

# The `particles` package needs NumPy 1, and so an environment of its own.
.venv/bench.ready: .venv/test.ready benchmarks/requirements.txt
	$(BIN)/pip install --quiet --requirement benchmarks/requirements.txt
	$(PYTHON) -m venv .venv/particles
	.venv/particles/bin/pip install --quiet --requirement benchmarks/peers/requirements-particles.txt
	touch $@
