# Needs only Python 3.11 or later, and make. See docs/development.md.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WORKERS ?= 3
PYTEST = $(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder
INSTALL := $(BIN)/uv pip install --python $(VENV) --constraints requirements.txt --editable '.[all]'

# Container images often set this, and each of the tests' many processes would compile every library anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run check test test-without-servers lint bytecode e2e demo soak bench lock image

run: $(VENV)/.run
	@exec $(BIN)/python -m scripts.run

check: lint test-without-servers

# Side by side, since mypy uses only one core.
ifeq ($(MAKECMDGOALS),check)
MAKEFLAGS += --jobs=2 --output-sync
endif

test-without-servers: WORKERS = 2
test-without-servers: $(VENV)/.test
	ORCHESTRATOR_NO_SERVERS=1 $(PYTEST) --quiet tests $(ARGS)

# e2e comes first so that the slow files are not the last to start.
test: $(VENV)/.test
	@$(MAKE) --no-print-directory --jobs=2 --output-sync lint bytecode
	$(PYTEST) e2e tests $(ARGS)

# Once, while mypy leaves a core free, or each worker would do it. The tests report what fails to import.
bytecode: $(VENV)/.test
	-@$(BIN)/pytest --collect-only e2e tests >/dev/null; $(BIN)/python -c 'import e2e.harness.preload'

lint: $(VENV)/.test
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e: $(VENV)/.test
	$(PYTEST) e2e $(ARGS)

demo: $(VENV)/.run
	@exec $(BIN)/python -m scripts.demo $(ARGS)

soak: $(VENV)/.test
	@exec $(BIN)/python -m e2e.soak $(ARGS)

bench: $(VENV)/.test
	@exec $(BIN)/python -m benchmarks $(ARGS)

# See docs/image.md. `info` fails in a docker client that has no engine.
BUILDER ?= $(shell for each in docker podman buildah; do $$each info >/dev/null 2>&1 && echo $$each && break; done)
IMAGE ?= agent-orchestrator:$(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
EXTRAS ?= all
KNOWN_EXTRAS = $(shell sed -n '/^.project.optional-dependencies/,/^$$/s/ = .*//p' pyproject.toml)
CHOSEN_EXTRAS = $(shell echo '$(EXTRAS)' | tr , ' ')
# pip would only warn of these.
UNKNOWN_EXTRAS = $(filter-out $(KNOWN_EXTRAS),$(CHOSEN_EXTRAS))

image:
	$(if $(UNKNOWN_EXTRAS),$(error There is no extra named $(UNKNOWN_EXTRAS). EXTRAS takes: $(KNOWN_EXTRAS)))
	$(or $(BUILDER),$(error No builder works here. Start Docker's engine, or install podman or buildah)) build \
		--tag '$(IMAGE)' --build-arg 'EXTRAS=$(shell echo $(CHOSEN_EXTRAS) | tr ' ' ,)' \
		$(if $(BASE),--build-arg 'BASE=$(BASE)') $(ARGS) .

# Keeps the pins that still fit; ARGS=--upgrade moves them all.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group local --group test --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.txt $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv==0.13.15

$(VENV)/.run: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) --group local --quiet
	@touch $@

$(VENV)/.test: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) --group local --group test --quiet
	@touch $@ $(VENV)/.run
