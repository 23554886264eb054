PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The extra that `test-gpu` installs. `install-cupy` takes only its CuPy and NVRTC, with which `test` compiles the CUDA kernels.
CUDA ?= cuda13
FUZZ ?= --programs 100000 --jobs 2

.PHONY: demo test test-slow test-lowest test-harness test-gpu test-windows test-arm test-pythons fuzz accuracy bench lint generate install-cupy

demo: $(VENV)/installed
	$(BIN)/lazyt

test: $(VENV)/installed-test
	$(BIN)/pytest -q -n auto tests
	$(BIN)/pytest -q benchmarks --benchmark-columns=median,iqr,rounds

test-slow: $(VENV)/installed-test
	$(BIN)/pytest -q --slow -m slow tests

# The suite, in an environment of its own with the oldest versions that pyproject.toml allows.
test-lowest:
	$(PYTHON) tools/lowest_versions.py --cuda $(CUDA) -n auto tests

# The tests that take a device, with the CUDA back end running on the host. Slow.
test-harness: $(VENV)/installed-test
	$(BIN)/pytest -q -n auto --device harness tests

test-gpu: $(VENV)/installed-test $(VENV)/installed-$(CUDA)
	$(BIN)/pytest -q -n 4 --device gpu tests
	$(BIN)/pytest -q --device gpu benchmarks --benchmark-columns=median,iqr,rounds

# Under Wine, under qemu, and on each current Python. They install themselves in build/systems.
test-windows test-arm test-pythons: test-%: $(VENV)/installed
	$(BIN)/python -m tools.systems $*

fuzz: $(VENV)/installed-test
	$(BIN)/python -m tests.fuzz $(FUZZ)

accuracy: $(VENV)/installed-test
	$(BIN)/python -m tools.accuracy

# Peers take part if they are installed in the same environment.
bench: $(VENV)/installed
	$(BIN)/pip install -q --no-compile -e ".[bench]"
	$(BIN)/python -m benchmarks $(BENCH)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --strict --follow-imports=silent tests/typed_usage.py
	$(BIN)/lint-imports

install-cupy: $(VENV)/installed-test-$(CUDA)

# After a change to a public name, signature or docstring.
generate: $(VENV)/installed
	$(BIN)/python -m tools.write_reference
	$(BIN)/python -m tools.write_stubs

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --no-compile -e .
	touch $@

# One extra of pyproject.toml.
$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/pip install -q --no-compile -e ".[$*]"
	touch $@
