# make run: check and time the kernels.  make test: run the tests.  Both install what they need into .venv.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# CuPy's wheel has to match the driver.
CUDA_MAJOR := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p')
GPU_EXTRA := $(if $(CUDA_MAJOR),$(if $(filter 12,$(CUDA_MAJOR)),cuda12,cuda13),$(if $(wildcard /dev/kfd),rocm7))

.PHONY: run test lint

run: $(VENV)/has-base $(GPU_EXTRA:%=$(VENV)/has-%)
	$(BIN)/warpwatch run $(ARGS)

# The tests start Python thousands of times, so the bytecode is made first, even under PYTHONDONTWRITEBYTECODE.
test: $(VENV)/has-test
	$(BIN)/python -m compileall -q harness/warpwatch
	$(BIN)/pytest -n auto --dist loadfile $(ARGS)

lint: $(VENV)/has-lint $(VENV)/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Warpwatch needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(if $(filter-out base,$*),[$*])'
	@touch $@

.NOTPARALLEL:
