# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: run test lint docs test-cluster test-install test-oldest test-timm test-gpu bench

run: .venv/.core
	$(BIN)/compogen run demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# Needs Slurm and munge, and root to start them: see docs/cluster.md.
test-cluster: .venv/.dev
	$(BIN)/pytest -m cluster

test-install: .venv/.dev
	scripts/check_install.sh $(BIN)/python

test-oldest: .venv/.dev
	scripts/check_oldest.sh $(BIN)/python

test-timm: .venv-timm/.ready
	.venv-timm/bin/pytest -m timm tests/score

test-gpu: .venv/.dev
	$(BIN)/python -m benchmarks.gpu

bench: .venv/.dev
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks --only training --avx2
	$(BIN)/python -m benchmarks.limits
	$(BIN)/python -m benchmarks.features

.venv/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.core
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable '.[dev]'
	touch $@

# timm needs torchvision, whose wheels fit one release of torch each, so it has an environment of its own.
.venv-timm/.ready: pyproject.toml requirements-timm.txt
	$(PYTHON) -m venv .venv-timm
	.venv-timm/bin/python $(INSTALL) --requirement requirements-timm.txt --editable .
	touch $@
