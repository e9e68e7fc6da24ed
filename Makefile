# Every target sets up what it needs in .venv. PYTHON picks the interpreter; TORCH pins a build of torch.
# TESTS narrows test-long.
PYTHON ?= python3
TORCH ?= torch==2.13.0
STUDY ?= burgers_k_sweep
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-long lint gpu-check benchmark

run: $(VENV)/.installed
	$(BIN)/python -m harness.run study=$(STUDY)

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder

test-long: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -m long $(TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gpu-check: $(VENV)/.installed
	$(BIN)/python -m benchmarks.gpu_check

benchmark: $(VENV)/.installed-benchmarks
	$(BIN)/python -m benchmarks

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet '$(TORCH)'
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
