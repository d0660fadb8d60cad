PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
# cpu or gpu. The two runtimes overwrite each other, so each has an environment of its own.
RUNTIME ?= cpu
VENV := .venv$(if $(filter gpu,$(RUNTIME)),-gpu)
BIN := $(VENV)/bin

.PHONY: serve train test test-slow lint bench image-check constraints

serve: $(VENV)/.has-serve
	$(BIN)/inkpaw serve $(ARGS)

train: $(VENV)/.has-train
	$(BIN)/inkpaw train $(or $(ARGS),digits)

test: $(VENV)/.has-dev
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow' $(ARGS)

# Accuracy on the real data, long trainings, installs, clusters, Prometheus, nginx and Firefox.
test-slow: $(VENV)/.has-dev .venv-kserve/.installed
	$(BIN)/pytest -n 2 --dist worksteal -m slow $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.has-bench .venv-kserve/.installed
	$(BIN)/python benchmarks/run.py $(ARGS)

image-check:
	deploy/check-image.sh

COMPILE := uv pip compile --quiet --upgrade --python-version $(PYTHON_VERSION) --no-annotate --no-header

# Pins the latest releases. Needs uv.
constraints:
	$(COMPILE) --universal --extra cpu --extra train --extra grpc --extra pdf --extra dask --extra dev --extra bench \
		pyproject.toml -o constraints.txt
	$(COMPILE) --python-platform x86_64-manylinux_2_28 --extra gpu -c constraints.txt pyproject.toml \
		| grep -E '^(onnxruntime|nvidia)' > constraints-gpu.txt
	$(COMPILE) --universal --group kserve -o constraints-kserve.txt

EXTRAS_serve := $(RUNTIME),grpc
EXTRAS_train := $(RUNTIME),train
EXTRAS_dev := $(RUNTIME),train,grpc,pdf,dask,dev
EXTRAS_bench := $(RUNTIME),train,grpc,bench

# An environment of another Python is made again.
$(VENV)/lib/python$(PYTHON_VERSION):
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/.has-%: pyproject.toml constraints.txt constraints-gpu.txt | $(VENV)/lib/python$(PYTHON_VERSION)
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -c constraints-gpu.txt -e ".[$(EXTRAS_$*)]"
	touch $@

# KServe 0.21 declares Python 3.13 at most. It is pure Python, and runs on 3.14 if it is given an event loop.
.venv-kserve/.installed: constraints-kserve.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --ignore-requires-python -r $<
	touch $@
