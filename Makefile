# Every target makes its own virtual environment and builds what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
NATIVE := $(wildcard src/lt/_ext/*/*.?pp src/lt/_ext/*.pyx) setup.py pyproject.toml

.PHONY: test demo lint bench compare scenarios docs wheel sanitize portability clean
.PRECIOUS: $(VENV)/with-%

# Test matrices are small, and on a busy machine BLAS threads only wait for each other.
test: $(VENV)/with-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest $(ARGS)

demo: $(VENV)/with-plot
	$(BIN)/python examples/demo.py

lint: $(VENV)/with-test
	$(PIP) 'ruff==0.17.*' 'mypy==2.5.*' 'import-linter==2.*'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

bench: $(VENV)/with-bench
	$(BIN)/asv machine --yes > /dev/null
	$(BIN)/asv run --python=same --show-stderr $(ARGS)

compare: $(VENV)/with-bench
	$(BIN)/python -m benchmarks.compare $(ARGS)

scenarios: $(VENV)/with-bench
	$(BIN)/python -m benchmarks.scenarios $(ARGS)

docs: $(VENV)/with-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs
	@echo "Open build/docs/index.html"

# `build` makes the wheel from the sdist, which proves that the sdist is whole.
wheel: $(BIN)/python
	$(PIP) build auditwheel patchelf
	rm -rf dist wheelhouse
	$(BIN)/python -m build
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair dist/*.whl

sanitize:
	PYTHON=$(PYTHON) tools/sanitize.sh $(ARGS)

portability: $(VENV)/with-test
	PYTHON=$(BIN)/python tools/portability.sh

clean:
	rm -rf $(VENV) .asv build dist wheelhouse src/*.egg-info src/lt/_ext/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-%: $(NATIVE) | $(BIN)/python
	$(PIP) --editable '.[$*]'
	touch $@
