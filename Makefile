# Everything is built into a virtual environment inside the checkout. It needs Rust and Python.
PYTHON ?= python3
FLOORS_PYTHON ?= python3.12
VENV ?= .venv
CARGO_HOME ?= $(HOME)/.cargo
BIN := $(VENV)/bin
DEVELOP := VIRTUAL_ENV="$(abspath $(VENV))" $(BIN)/maturin develop --release --locked --uv
BENCHES := bench-fit bench-tables bench-pruning bench-serving bench-cluster bench-panel \
	bench-lookahead bench-forest bench-shapes bench-leaves bench-span

# maturin refuses to choose between a virtual environment and an active conda one.
unexport CONDA_PREFIX

.PHONY: build demo test test-floors lint docs bench $(BENCHES) bench-kernels dist test-installs
.NOTPARALLEL:

build: $(BIN)/maturin
	$(DEVELOP)

demo: build
	$(BIN)/oxcart fit examples/penguins.csv --target species

test: $(BIN)/maturin
	$(DEVELOP) --extras test
	cargo test --locked --package oxcart
	$(BIN)/pytest --numprocesses auto --dist loadfile

# Unlike `make dist`, this packs the extension that is already compiled.
test-floors: $(BIN)/maturin
	rm -rf target/floors
	$(BIN)/maturin build --release --locked --interpreter "$(abspath $(BIN))/python" --out target/floors
	PATH="$(abspath $(BIN)):$$PATH" scripts/test-floors target/floors/*.whl "$(FLOORS_PYTHON)"

# The test extra holds the packages whose types the source is checked against.
lint: $(BIN)/maturin
	$(DEVELOP) --extras test,lint
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	PYO3_PYTHON="$(abspath $(BIN))/python" cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml oxcart._core

docs: $(BIN)/maturin
	$(DEVELOP) --extras docs
	$(BIN)/mkdocs build --strict

bench: bench-fit

# `make bench-tables ARGS=--help` lists a benchmark's options.
$(BENCHES): bench-%: $(BIN)/maturin
	$(DEVELOP) --extras bench
	@PYTHONPATH=benches $(BIN)/python -c "import measure; print(measure.machine())"
	$(BIN)/python benches/$*.py $(ARGS)

bench-span: DEVELOP += --features span

bench-kernels:
	cargo bench --locked --package oxcart --features kernels --bench kernels $(ARGS)

# The flag keeps the builder's home folder out of the wheel. Changing flags rebuilds every crate,
# so this build has a folder of its own.
dist: $(BIN)/maturin
	rm -f dist/oxcart-*
	RUSTFLAGS="--remap-path-prefix=$(CARGO_HOME)=cargo" $(BIN)/maturin build --release --locked \
		--strip --target-dir target/dist --interpreter $(BIN)/python --out dist
	$(BIN)/maturin sdist --out dist

test-installs: dist
	PYTHON="$(PYTHON)" scripts/test-installs

$(BIN)/maturin:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "maturin>=1.12,<2" uv
