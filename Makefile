PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
SANDBOX := PYTHONPATH=tools $(BIN)/python -m sandbox
# What only the operator's image runs. All else also runs on Python 3.10.
SERVERS := rayvitals/(admission/\w+\.py|controller/|serving/(process|keepalive))

.PHONY: help demo test lint unit matrix recordings bench sandbox-up sandbox-down docs pins

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 15

demo: $(READY) ## fail a RayJob and break a real Ray cluster in a sandbox, and see the causes named
	@PYTHONPATH=tools $(BIN)/python -m demo

# One process for each lane of tests/conftest.py.
test: lint ## lint, types, and every test that this machine can run
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup $(PYTEST_ARGS)

lint: $(READY) ## ruff, mypy and the import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --python-version=3.10 --follow-imports=silent --exclude='$(SERVERS)'
	$(BIN)/lint-imports

unit: $(READY) ## the tests that need no cluster
	$(BIN)/pytest tests/unit $(PYTEST_ARGS)

MATRIX ?= tests/matrix tests/standalone/matrix.py
matrix: $(READY) ## other versions and platforms, too slow for `make test`; needs root; MATRIX=FILE picks a part
	$(BIN)/pytest $(MATRIX) $(PYTEST_ARGS)

recordings: $(READY) ## record the logs of each version of Ray anew, and test on them; needs root and gcc
	PYTHONPATH=tools $(BIN)/python -m recorder
	$(BIN)/pytest tests/unit/records $(PYTEST_ARGS)

bench: $(READY) ## the benchmarks of docs/performance.md; BENCH="judging scale" picks some
	@PYTHONPATH=tools $(BIN)/python -m benchmarks $(BENCH)

sandbox-up: $(READY) ## keep a sandbox running, with the chart installed
	@$(SANDBOX) up

sandbox-down: $(READY) ## remove it
	@$(SANDBOX) down

docs: $(READY) ## regenerate the reference pages and the dashboard
	PYTHONPATH=tools $(BIN)/python -m reference
	PYTHONPATH=tools $(BIN)/python -m dashboard

PIN := $(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 pyproject.toml
pins: $(READY) ## re-pin requirements/ after editing pyproject.toml
	$(PIN) --output-file requirements/runtime.txt
	$(PIN) --group dev --constraint requirements/runtime.txt --output-file requirements/dev.txt

$(READY): pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try PYTHON=python3.11")'
	@echo "Installing the Python dependencies into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --requirement requirements/dev.txt
	@$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@
