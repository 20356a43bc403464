PYTHON ?= python3
BIN := .venv/bin
PACKAGES := capture core dataset models synth

.PHONY: demo test pytest check bench

demo: .venv/installed
	$(BIN)/python docs/demo.py unglass-demo

test: .venv/installed
	@$(MAKE) --no-print-directory --jobs=2 check pytest

pytest: .venv/installed
	$(BIN)/pytest --numprocesses auto

# mypy and import-linter need the five folders where their names say that they are.
check: .venv/installed
	@mkdir -p build/src/unglass
	@for package in $(PACKAGES); do ln -sfn ../../../$$package build/src/unglass/$$package; done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/src $(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(BIN)/python -m benchmarks

# Without a GPU, take torch's CPU build: the default one brings gigabytes of CUDA.
# A wheel that pip has at hand comes before a download.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	command -v nvidia-smi >/dev/null && nvidia-smi -L || \
		$(BIN)/pip install --quiet --no-deps --no-index torch==2.13.0 2>/dev/null || \
		$(BIN)/pip install --quiet --no-deps --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[models,dev]'
	touch $@
