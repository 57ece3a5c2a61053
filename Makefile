PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready
export PATH := $(BIN):$(PATH)

.PHONY: setup demo test bench

setup: $(READY)

# insightface is only the alignment that tests compare with. Its own dependencies would
# overwrite onnxruntime-gpu and headless OpenCV, so they are left out.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	.venv/bin/python -m pip install --quiet -c constraints.txt --no-deps insightface
	touch $@

demo: $(READY)
	@test -e .git || .venv/bin/dvc config --local core.no_scm true
	.venv/bin/dvc repro
	@.venv/bin/python -m setfr_stages.result

test: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy pipeline stages
	.venv/bin/pytest -q -n 2 --dist loadfile

bench: $(READY)
	.venv/bin/python benchmarks/run_all.py
