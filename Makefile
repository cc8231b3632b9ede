# Every target installs what it needs into .venv first.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
TORCH := torch==2.13.0
COMPILED := $(wildcard sim/*.pxd sim/*.h */*/*.pyx */*/*.pxi)
# Where pip finds PyTorch's CPU wheels, if its configured sources do not have them.
TORCH_INDEX ?=

.PHONY: install install-dev demo check test test-slow test-helm3 lint lock

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

$(VENV)/.installed: pyproject.toml constraints.txt deploy/build_hook.py $(COMPILED)
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "The pinned packages need Python 3.11 to 3.14: make PYTHON=python3.14")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	@touch $@

# Only Linux has separate CPU and CUDA builds of torch.
$(VENV)/.installed-dev: $(VENV)/.installed
	@if [ "$$(uname)" != Linux ]; then $(PIP) $(TORCH); \
	elif ! $(PIP) $(if $(TORCH_INDEX),--extra-index-url $(TORCH_INDEX)) $(TORCH)+cpu; then \
		echo "No CPU build of torch found (TORCH_INDEX names an index that has one); taking the larger default build."; \
		$(PIP) $(TORCH); \
	fi
	$(PIP) --editable '.[train,ray,dev]'
	@touch $@

demo: install
	$(BIN)/dovetail demo

check: install-dev
	$(BIN)/pytest -m 'not slow' --quick --numprocesses 2 --dist loadfile -rfE

test: install-dev
	$(BIN)/pytest -m 'not slow' --numprocesses 2 --dist loadfile

test-slow: install-dev
	$(BIN)/pytest -m slow

test-helm3: install-dev
	HELM_VERSION=3 $(BIN)/pytest tests/deploy/test_chart.py tests/deploy/test_chart_on_apiserver.py -m 'not slow'

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	{ echo '# The versions that the Makefile installs. `make lock` rewrites this from .venv.'; \
	  $(BIN)/python -m pip freeze --exclude-editable --exclude torch \
	  | sed '/^cryptography==/s/$$/; sys_platform != "darwin" or platform_machine != "x86_64"/'; } > constraints.txt

include $(wildcard deploy/*.mk benchmarks/*.mk)
