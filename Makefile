# Needs only Python 3.11+ and make: uv is installed under .tools unless it is on the PATH.
PYTHON ?= python3
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo .tools/bin/uv)
RUN := $(UV) run --frozen

.PHONY: demo test lint docs wheel image tools

demo: tools
	$(RUN) --no-dev stillroom demo $(ARGS)

test: tools
	OPENBLAS_NUM_THREADS=1 $(RUN) pytest -n auto $(ARGS)

lint: tools
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

docs: tools
	$(RUN) python docs/build_reference.py

wheel: tools
	.ci/check-wheel $(UV)

image: tools
	$(RUN) python -m checks.image $(ARGS)

tools: $(filter .tools/%,$(UV))

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
