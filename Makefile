PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test test-slow gpu bench lint

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@# With the checkout on the path, a folder named compgen or generator cannot hide the packages.
	@pwd > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/compgen-checkout.pth"
	@touch $@

run: install
	@$(BIN)/python -m compgen run quick

test: install
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

.venv/extras: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[api,pretrained,slurm,track]'
	@touch $@

test-slow: .venv/extras
	$(BIN)/python -m pytest -q -m slow --numprocesses 2 --dist loadgroup
	$(BIN)/python -m pytest -q -m simulated tests/devices

gpu: install
	$(BIN)/python -m pytest -q -m gpu
	$(BIN)/python benchmarks/gpu.py

bench: install
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/matmul_share.py
	$(BIN)/python benchmarks/stacking.py
	$(BIN)/python benchmarks/commands.py

lint: .venv/extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
