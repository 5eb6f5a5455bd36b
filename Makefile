PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: setup run test test-slow lint bench publish

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,dask]'
	touch $@

run: $(READY)
	@$(BIN)/assay run $(if $(DATASET),--dataset "$(DATASET)") $(if $(NAME),--name "$(NAME)")

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY)

publish: $(READY)
	$(BIN)/python -m benchmarks.publish $(ONLY)
