PYTHON ?= python3
BIN := .venv/bin
BIOME := npx --yes --prefer-offline @biomejs/biome@2.6.12

.PHONY: demo test lint

demo: .venv/app-installed
	$(BIN)/bevlens view $(ARGS)

# Three processes, since browser tests often wait. Threads of BLAS or torch would only spin beside them.
test: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIOME) lint --error-on-warnings
	mkdir -p .venv/links/bevlens
	ln -sf $(addprefix ../../../,metrics dashboard demo_data) .venv/links/bevlens/
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/app-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/app-installed
