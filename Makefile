PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run test test-postgresql test-installs test-image lint bench

run: .venv/installed .api-key
	@VEILSTAT_API_KEY="$${VEILSTAT_API_KEY:-$$(cat .api-key)}" \
		exec $(BIN)/veilstat serve --port $(PORT) --show-key

# Three processes keep two cores busy, as many tests wait for a server.
test: .venv/installed-dev
	$(BIN)/pytest -n 3 --dist worksteal

test-postgresql: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal --postgresql

test-installs: .venv/installed-dev
	$(BIN)/pytest -n 2 tests/installs/test_*.py

# As root, with Debian's buildah and debootstrap.
test-image: .venv/installed-dev
	$(BIN)/pytest tests/installs/image.py

lint: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome ci --error-on-warnings

# pip compiles what it installs, so a timed command must not have to.
bench: .venv/installed-dev
	$(BIN)/python -m compileall -q api schemas service migrations
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("veilstat needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing veilstat into .venv"
	@$(PIP) -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing veilstat and its test tools into .venv"
	@$(PIP) -e '.[dev]'
	@touch $@ .venv/installed

# Biome and axe-core, which check the browser page. package.json pins both.
node_modules/installed: package.json
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund --silent
	@touch $@

# The database holds only a key's hash, so the key that `make run` prints is kept here.
.api-key:
	@umask 077; $(PYTHON) -c 'import secrets; print("vs_" + secrets.token_urlsafe(32))' > $@
