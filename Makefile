# h5py has no build for a later Python than the one named there.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
BENCH := $(BIN)/python -m benchmarks
SOURCES := $(shell find latentspark -name '*.py')

.PHONY: demo test test-clusters lint benchmark with-peers clean

demo: $(VENV)/kernels
	$(BIN)/latentspark demo

test: $(VENV)/kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/clusters

# Every job on executors, over Spark Connect, and against an S3 store if minio is on the PATH.
test-clusters: $(VENV)/kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/clusters

# For spark-submit --py-files.
dist/latentspark.zip: $(SOURCES) $(wildcard latentspark/*/templates/*)
	@mkdir -p dist && rm -f $@
	@$(PYTHON) -c 'import sys, zipfile; z = zipfile.ZipFile("$@", "w"); [*map(z.write, sys.argv[1:])]; z.close()' $^

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Snap ML and gensim, two of the peers, have no builds for a later Python.
benchmark:
	$(MAKE) with-peers PYTHON=python3.12 VENV=build/peers

# The quality figures need the public data: see docs/benchmarks.md.
with-peers: $(VENV)/kernels
	$(BIN)/pip install --quiet --editable '.[benchmarks]'
	$(BENCH).scan_speed $(if $(LATENTSPARK_DATA),--copies-of $(LATENTSPARK_DATA)/transactions/gentex_a)
	for way in command session; do $(BENCH).scan_night_speed build/night $$way || exit; done
	$(BENCH).scan_replay
	$(BENCH).scan_kills
	$(BENCH).motifs_speed
	$(BENCH).factors_speed
	$(BENCH).tensor_speed $(LATENTSPARK_DATA)
	for part in dense peer sparse; do $(BENCH).trajectory_speed $$part build/cells || exit; done
	$(BENCH).graph_scale
	$(BENCH).interfaces
	$(BENCH).interfaces --scale 100 --seed 7
	$(BENCH).tenfold build/tenfold
	$(BENCH).gpu
ifdef LATENTSPARK_DATA
	for job in scan motifs factors tensor trajectory embed classify links; do \
		$(BENCH).$${job}_quality $(LATENTSPARK_DATA) || exit; done
	$(BENCH).scan_evasion $(LATENTSPARK_DATA)
	$(BENCH).scan_nightly $(LATENTSPARK_DATA)
	$(BENCH).glasso_speed $(LATENTSPARK_DATA)
	for part in kernels job; do $(BENCH).embed_speed $(LATENTSPARK_DATA) $$part || exit; done
endif

clean:
	rm -rf $(VENV) latentspark-demo build dist *.egg-info

$(VENV)/installed: setup.py
	@command -v $(PYTHON) >/dev/null || { echo "There is no $(PYTHON). Install it, or give its path: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV). PyTorch is a download of several GB."
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

# numba notices a change to a kernel's own file, but not to the kernels that it calls.
$(VENV)/kernels: $(VENV)/installed $(SOURCES)
	@find latentspark -name '*.nb[ic]' -delete
	@touch $@
