# Each target does its own set-up in .venv. It needs Python 3.11 or later, with its venv module.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo console docs unit test lint

demo: $(INSTALLED)
	@$(BIN)/python demo/demo.py

console: $(INSTALLED)
	@$(BIN)/python demo/console.py

docs: $(INSTALLED)
	$(BIN)/python -c 'from spamguard import site; from spamguard.settings import schema; \
		print(schema.reference(site.settings_type()), end="")' > docs/settings.md
	$(BIN)/python scripts/sieve_names.py

unit: $(INSTALLED)
	$(BIN)/pytest tests/unit

test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	$(BIN)/python -m compileall -q spamguard  # pip does so for any install but an editable one.
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
