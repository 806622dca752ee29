PYTHON ?= python3
BIN := .venv/bin

# For PyTorch's CPU build, which is gigabytes smaller on Linux: make run TORCH_INDEX=<the address that pytorch.org gives>
TORCH_INDEX ?=
PIP := $(BIN)/python -m pip install --constraint constraints.txt
CHECK_VERSION := import sys; sys.exit(sys.version_info < (3, 11))

.PHONY: install run test test-slow test-lowest gpu bench lint

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	@$(PYTHON) -c '$(CHECK_VERSION)' || { echo "compgen needs Python 3.11 or later. Try: make PYTHON=python3.11"; exit 1; }
	@$(BIN)/python -c '$(CHECK_VERSION)' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(if $(TORCH_INDEX),$(PIP) --index-url '$(TORCH_INDEX)' torch,@echo "Installing. On Linux, PyTorch is several GB; the README says how to get its small CPU build.")
	$(PIP) --editable .
	@# With the checkout on the path, a folder named compgen or generator cannot hide the packages.
	@pwd > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/compgen-checkout.pth"
	@touch $@

run: install
	@$(BIN)/python -m compgen run quick

.venv/dev: .venv/installed
	$(PIP) --quiet --editable '.[dev]'
	@touch $@

test: .venv/dev
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

.venv/extras: .venv/dev
	$(PIP) --quiet --editable '.[api,pretrained,slurm,track]'
	@touch $@

test-slow: .venv/extras
	$(BIN)/python -m pytest -q -m slow --numprocesses 2 --dist loadgroup
	$(BIN)/python -m pytest -q -m simulated tests/devices

# Each requirement at its lowest version, in an environment of its own. PyTorch stays as pinned, as each build is huge.
test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -n '/^install_requires/,/^$$/s/^ *\([a-z-]*\)>=\([0-9.]*\).*/\1==\2/p' setup.cfg | grep -v ^torch > build/lowest/requirements.txt
	build/lowest/bin/python -m pip install --quiet --no-compile --requirement build/lowest/requirements.txt --requirement constraints.txt
	build/lowest/bin/python -m compgen run smoke --out build/lowest/smoke
	rm -r build/lowest

gpu: .venv/dev
	$(BIN)/python -m pytest -q -m gpu
	$(BIN)/python benchmarks/gpu.py

bench: install
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/matmul_share.py
	$(BIN)/python benchmarks/mixers.py
	$(BIN)/python benchmarks/stacking.py

lint: .venv/extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
