PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
SOURCE := archiver spiders pipelines middlewares settings
TOOLS := $(patsubst tests/tools/%.txt,.tools/%/ready,$(wildcard tests/tools/*.txt))
INPUTS := pyproject.toml setup.py constraints.txt

.PHONY: help install dev crawl tour test lint opensearch benchmark-setup benchmark

help:
	@echo "make crawl [URL=...] [ARGS=...]  crawl a site, or the example one, into ./archive"
	@echo "make tour                        crawl, recrawl, report, rearrange and export, offline"
	@echo "make test | lint | benchmark     each sets up what it needs"

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: $(INPUTS) | $(BIN)/python
	$(BIN)/python $(PIP) -c constraints.txt -e .
	@touch $@

.venv/installed-dev: $(INPUTS) | $(BIN)/python
	$(BIN)/python $(PIP) -c constraints.txt -e '.[dev]'
	@touch $@ .venv/installed

# Other projects' tools pin libraries or load more of them, so each has an environment of its own.
.tools/%/ready: tests/tools/%.txt
	$(PYTHON) -m venv .tools/$*
	.tools/$*/bin/python $(PIP) -r $<
	@touch $@

install: .venv/installed
	@$(BIN)/python -m compileall -q $(SOURCE)

dev: .venv/installed-dev
	@$(BIN)/python -m compileall -q $(SOURCE)

# Through the environment and unexpanded, so that a URL's $, & and quotes reach the command.
crawl: export CRAWL_URL := $(value URL)
unexport URL
crawl: install
ifeq ($(value URL),)
	@$(BIN)/python examples/demo.py crawl $(ARGS)
else
	@$(BIN)/archiver crawl "$$CRAWL_URL" $(ARGS)
endif
	@echo "To have the archiver command on your PATH: . $(BIN)/activate"

tour: install
	@$(BIN)/python examples/demo.py tour

# One process more than there are cores, since many tests wait for a delay.
test:
	@$(MAKE) --no-print-directory -j3 dev $(TOOLS)
	@sh tests/tools/programs.sh test
	@[ -e .tools/opensearch/ready ] || echo "Skipping the tests on OpenSearch, which 'make opensearch' installs."
	$(BIN)/pytest -q -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) $(ARGS)

# With it, the tests of search run on OpenSearch too. They start it themselves, on loopback.
opensearch: .tools/opensearch/ready

.tools/opensearch/ready:
	@command -v micromamba >/dev/null || { echo "OpenSearch is installed with micromamba, which is missing" >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/opensearch" -c conda-forge opensearch=3.5.0
	@touch $@

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark-setup: dev
	@sh tests/tools/programs.sh benchmark

benchmark: benchmark-setup
	$(BIN)/python -m benchmarks.speed $(ARGS)
