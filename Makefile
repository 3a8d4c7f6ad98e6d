PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
# Tests wait for servers and browsers, so three workers keep even two cores busier than two do.
PYTEST := pytest --numprocesses 3 --dist worksteal

# The strict editable install links each file, so a folder with a new file needs a reinstall.
FOLDERS := $(shell find src/knnflow flows tasks config -type d -not -name __pycache__)

.PHONY: train test test-oldest lint bench lock

train: .venv/installed  ## Train on the built-in breast cancer table
	@$(BIN)/knnflow train

test: .venv/installed .venv/extra-dev  ## Run the tests
	$(BIN)/$(PYTEST)

test-oldest:  ## Run the tests on the oldest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear build/oldest
	build/oldest/bin/python -m pip install --quiet uv
	build/oldest/bin/uv pip compile --quiet --resolution lowest-direct --only-binary :all: \
		--python build/oldest/bin/python --extra dask pyproject.toml > build/oldest/versions.txt
	build/oldest/bin/uv pip install --quiet --python build/oldest/bin/python \
		--compile-bytecode --requirements build/oldest/versions.txt ".[test]"
	build/oldest/bin/$(PYTEST)

lint: .venv/installed .venv/extra-dev  ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --package knnflow
	$(BIN)/lint-imports

bench: .venv/installed .venv/extra-dev .venv/extra-bench  ## Measure against the peers; ONLY=name for one
	$(BIN)/python -m benchmarks $(ONLY)

lock:  ## Pin the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/python -m pip install --quiet ".[dev,bench]"
	build/lock/bin/python -m pip list --format freeze --exclude knnflow --exclude pip \
		--exclude setuptools > requirements.lock

.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "knnflow needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/installed: .venv/created pyproject.toml requirements.lock $(FOLDERS)
	@echo "Installing knnflow into .venv"
	@$(PIP) --editable . --config-settings editable_mode=strict
	@$(BIN)/python -m compileall -q build/__editable__*
	@touch $@

.venv/extra-%: pyproject.toml requirements.lock | .venv/installed
	@echo "Installing the $* extra"
	@$(PIP) --editable ".[$*]" --config-settings editable_mode=strict
	@$(BIN)/python -m compileall -q build/__editable__*
	@touch $@
