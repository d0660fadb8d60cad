PYTHON ?= python3
# cpu or gpu. The two runtimes overwrite each other, so each has an environment of its own.
RUNTIME ?= cpu
VENV := .venv$(if $(filter gpu,$(RUNTIME)),-gpu)
BIN := $(VENV)/bin

.PHONY: serve train test lint bench image-check constraints

serve: $(VENV)/.has-serve
	$(BIN)/inkpaw serve $(ARGS)

train: $(VENV)/.has-train
	$(BIN)/inkpaw train $(or $(ARGS),digits)

test: $(VENV)/.has-dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

image-check:
	deploy/check-image.sh

# Needs uv.
constraints:
	uv pip compile --quiet --universal --python-version 3.11 --no-annotate --no-header \
		--extra cpu --extra train --extra dask --extra dev --extra bench pyproject.toml -o constraints.txt

EXTRAS_serve := $(RUNTIME)
EXTRAS_train := $(RUNTIME),train
EXTRAS_dev := $(RUNTIME),train,dask,dev
EXTRAS_bench := $(RUNTIME),train,bench

$(VENV)/.has-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[$(EXTRAS_$*)]"
	touch $@
