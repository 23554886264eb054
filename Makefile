PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Which CuPy the tests install. They need its NVRTC, and no GPU.
CUDA ?= cuda13

.PHONY: demo test test-harness test-gpu lint

demo: $(VENV)/installed
	$(BIN)/lazyt

test: $(VENV)/installed-test-$(CUDA)
	$(BIN)/pytest -q -n auto tests
	$(BIN)/pytest -q benchmarks --benchmark-columns=median,iqr,rounds

# The tests that take a device, with the CUDA back end running on the host. Slow.
test-harness: $(VENV)/installed-test-$(CUDA)
	$(BIN)/pytest -q -n auto --device harness tests

test-gpu: $(VENV)/installed-test-$(CUDA)
	$(BIN)/pytest -q -n 4 --device gpu tests
	$(BIN)/pytest -q --device gpu benchmarks --benchmark-columns=median,iqr,rounds

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --no-compile -e .
	touch $@

$(VENV)/installed-test-$(CUDA): $(VENV)/installed
	$(BIN)/pip install -q --no-compile -e ".[test,$(CUDA)]"
	touch $@

$(VENV)/installed-lint: $(VENV)/installed
	$(BIN)/pip install -q --no-compile -e ".[lint]"
	touch $@
