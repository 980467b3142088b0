PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := $(shell find latentspark -name '*.py')

.PHONY: demo test lint benchmark clean

demo: $(VENV)/kernels
	$(BIN)/latentspark demo

test: $(VENV)/kernels
	$(BIN)/pytest

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The quality figures need the public data: see docs/benchmarks.md.
benchmark: $(VENV)/kernels
	$(BIN)/pip install --quiet --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks.scan_speed
	$(BIN)/python -m benchmarks.motifs_speed
ifdef LATENTSPARK_DATA
	$(BIN)/python -m benchmarks.scan_quality $(LATENTSPARK_DATA)
	$(BIN)/python -m benchmarks.motifs_quality $(LATENTSPARK_DATA)
endif

clean:
	rm -rf $(VENV) latentspark-demo build dist *.egg-info

$(VENV)/installed: setup.py
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV). PyTorch is a download of several GB."
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

# numba notices a change to a kernel's own file, but not to the kernels that it calls.
$(VENV)/kernels: $(VENV)/installed $(SOURCES)
	@find latentspark -name '*.nb[ic]' -delete
	@touch $@
