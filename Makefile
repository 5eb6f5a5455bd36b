PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
LOWEST := .venv/lowest
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
# uv is faster. `make setup UV=` keeps to pip, whose settings uv does not read.
UV ?= $(shell command -v uv)

# `make setup TORCH=cuda` takes PyPI's torch, which on Linux brings about 3 GB of CUDA libraries.
TORCH ?= cpu
CPU_TORCH := $(shell grep '^torch==' constraints.txt)+cpu
CPU_INDEX := https://download.pytorch.org/whl/cpu

DATASET ?= simulated-shop

.PHONY: setup run kuairand test test-slow test-long test-lowest lint bench publish release-blocks verify

setup: $(READY)

$(READY): pyproject.toml constraints.txt frozen/version.py
	$(PYTHON) -m venv .venv
ifeq ($(TORCH) $(shell uname -s),cpu Linux)
	@# pip's own sources come first, since a mirror may be all that this machine can reach.
	$(INSTALL) --no-deps $(CPU_TORCH) 2>/dev/null || $(INSTALL) --no-deps $(CPU_TORCH) --index-url $(CPU_INDEX)
endif
	$(if $(UV),$(UV) pip install --quiet --python $(BIN)/python,$(INSTALL)) \
		--constraint constraints.txt --editable '.[dev,dask,mlflow]'
	@# Blocks run where they cannot write bytecode. pip would compile it on one core, and this uses all.
	$(BIN)/python -m compileall -qq -j 0 .venv/lib || true
	touch $@

run: $(READY)
	@$(BIN)/assay run --dataset "$(DATASET)" $(if $(NAME),--name "$(NAME)")

kuairand: $(READY)
	@$(BIN)/assay run --dataset kuairand-pure --rules organisers

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m 'slow and not long'

test-long: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m long

# The lowest versions that pyproject.toml allows come first on the path, in the sandbox's workers too.
test-lowest: $(LOWEST)/ready
	PYTHONPATH=$$(echo "$(abspath $(LOWEST))"/lib/*/site-packages) $(BIN)/pytest -n 2 --dist loadfile -m 'not slow' \
		tests/e2e/test_lowest.py tests/agent/research/providers tests/agent/research/test_quick_dvc.py \
		tests/agent/shipping/test_folder.py tests/frozen/serving/test_loader.py tests/frozen/data/presets/test_presets.py \
		--ignore tests/agent/research/providers/test_fuzz.py

$(LOWEST)/ready: $(READY) tests/lowest.py
	$(BIN)/python -m tests.lowest $(LOWEST)
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(INSTALL) --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ONLY)

publish: $(READY)
	$(BIN)/python -m benchmarks.publish $(ONLY)

# After a change to the library's blocks. `assay pin` never does this, since a user's blocks are not released.
release-blocks: $(READY)
	sha256sum agent/library/*/*.py | cut -c1-64 | LC_ALL=C sort > frozen/guard/released.sha256
	$(BIN)/assay pin

verify: $(READY)
	$(BIN)/python -m benchmarks.publish data
	$(BIN)/assay verify
