PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
PROFILE ?= quick
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4
SMOKE := _build/test

.PHONY: book test lint unit smoke pages setup clean
.NOTPARALLEL:

book: setup
	$(BIN)/python -m cflib book --profile $(PROFILE)

test: lint unit pages

# The tests see no network and no real data, and share one cache of compiled kernels and fits.
unit smoke pages: export CFLIB_OFFLINE := 1
unit smoke pages: export CFLIB_DATA :=
unit smoke pages: export CFLIB_CACHE := $(CURDIR)/$(SMOKE)/cache
unit smoke pages: export OPENBLAS_NUM_THREADS := 1

lint: setup
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

unit: setup
	$(PYTEST) --dist worksteal --ignore tests/test_pages.py

smoke: setup
	$(BIN)/python -m cflib book --profile smoke --out $(SMOKE)

# nbval runs each chapter again, and fails if it says anything else. Then a browser reads the book.
pages: smoke
	NUMBA_NUM_THREADS=1 CFLIB_PROGRESS=0 CFLIB_BOOK=$(SMOKE) $(PYTEST) -rs --dist loadscope \
		--nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg \
		tests/test_pages.py $(SMOKE)/_build/notebooks

setup: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 15) and 'cflib needs Python 3.15 or later: make PYTHON=python3.15')"
	@test -d $(BIN) || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --disable-pip-version-check -r requirements.txt -e .
	@touch $@

clean:
	rm -rf _build
