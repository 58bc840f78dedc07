# Everything is built into a virtual environment inside the checkout. It needs Rust and Python.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEVELOP := VIRTUAL_ENV="$(abspath $(VENV))" $(BIN)/maturin develop --release --locked --uv --quiet

.PHONY: build demo test lint bench dist test-installs

build: $(BIN)/maturin
	$(DEVELOP)

demo: build
	$(BIN)/oxcart fit examples/penguins.csv --target species

test: $(BIN)/maturin
	$(DEVELOP) --extras test
	cargo test --locked --package oxcart
	$(BIN)/pytest --numprocesses auto --dist loadfile

# The test extra holds the packages whose types the source is checked against.
lint: $(BIN)/maturin
	$(DEVELOP) --extras test,lint
	cargo fmt --all --check
	PYO3_PYTHON="$(abspath $(BIN))/python" cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml oxcart._core

bench: $(BIN)/maturin
	$(DEVELOP) --extras bench
	$(BIN)/python benches/fit.py

dist: $(BIN)/maturin
	$(BIN)/maturin build --release --locked --interpreter $(BIN)/python --out dist
	$(BIN)/maturin sdist --out dist

test-installs: dist
	scripts/test-installs

$(BIN)/maturin:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "maturin>=1.9.4,<2" uv
