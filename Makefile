PROMPT ?= What is 123456789 * 987654321?
RUST_SAMPLES := $(patsubst plugins/%/Cargo.toml,%,$(wildcard plugins/*/Cargo.toml))
GUEST := --locked --profile guest --target wasm32-wasip2 --target-dir target/guests
PYTHON_SDK := $(wildcard sdk/python/*/*.* sdk/python/*/*/*.py)
TOOLCELL := target/release/toolcell
TOOLS := target/tools
export TOOLCELL_PLUGINS := $(CURDIR)/plugins
export PATH := $(CURDIR)/$(TOOLS)/python/bin:$(CURDIR)/$(TOOLS)/node/bin:$(CURDIR)/node_modules/.bin:$(PATH)
# As a variable of the shell, and unexpanded, a question may hold any character.
override PROMPT := $(value PROMPT)
export PROMPT

.PHONY: run chat host plugins rust-plugins wasm-target module-target dist test test-tools lint soak fuzz bench agentdojo

run: host rust-plugins
	$(TOOLCELL) call calculate '{"expression": "2^100"}'
	@scripts/with-model.sh $(TOOLCELL) run -- "$$PROMPT"

chat: host rust-plugins
	@scripts/with-model.sh $(TOOLCELL) chat

host:
	cargo build --locked --release

plugins: rust-plugins plugins/python.wasm plugins/sql.wasm plugins/web_search.wasm data/shop/shop.db

plugins/python.wasm: $(wildcard plugins/python/*.py) policies/python.toml $(PYTHON_SDK) | host $(TOOLS)/ready
	$(TOOLCELL) build plugins/python

plugins/sql.wasm: plugins/sql/plugin.py policies/sql.toml $(PYTHON_SDK) | host $(TOOLS)/ready
	$(TOOLCELL) build plugins/sql

plugins/web_search.wasm: plugins/web_search/plugin.js plugins/web_search/policy.toml $(wildcard sdk/js/*.js sdk/js/*/*.*) | host $(TOOLS)/ready
	$(TOOLCELL) build plugins/web_search

data/shop/shop.db: data/shop/shop.sql
	rm -f $@
	python3 -c 'import sqlite3, sys; sqlite3.connect("$@").executescript(sys.stdin.read())' < $<

rust-plugins: host wasm-target
	cargo build $(GUEST) $(RUST_SAMPLES:%=--package %)
	@for name in $(RUST_SAMPLES); do \
	  built=target/guests/wasm32-wasip2/guest/$$name.wasm; \
	  [ plugins/$$name.wasm -nt $$built ] && [ plugins/$$name.wasm -nt $(TOOLCELL) ] && continue; \
	  $(TOOLCELL) build $$built && touch plugins/$$name.wasm || exit; \
	done

wasm-target:
	@command -v cargo >/dev/null || { echo "error: install Rust, from https://rustup.rs" >&2; exit 2; }
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

# Only test guests are core modules.
module-target: wasm-target
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip1)" || rustup target add wasm32-wasip1

dist: wasm-target $(TOOLS)/dist/ready
	cargo build $(GUEST) $(RUST_SAMPLES:%=--package %)
	PATH="$(CURDIR)/$(TOOLS)/dist/bin:$$PATH" scripts/dist.sh

$(TOOLS)/dist/ready: scripts/dist-requirements.txt package-lock.json
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	scripts/node-tools.sh "$(CURDIR)/$(TOOLS)/node"
	touch $@

test: module-target test-tools
	cargo build $(GUEST) --workspace --exclude toolcell
	cargo test --locked --no-fail-fast
	cargo test --locked --target-dir target/guests --package toolcell-sdk
	PYTHONPATH=sdk/python PYTHONDONTWRITEBYTECODE=1 pytest -q -p no:cacheprovider tests/python/test_sdk.py

test-tools: $(TOOLS)/ready

$(TOOLS)/ready: tests/python/requirements.txt package-lock.json scripts/test-tools.sh scripts/node-tools.sh
	scripts/test-tools.sh $(TOOLS)
	touch $@

bench: module-target test-tools
	cargo bench --locked --bench speed -- $(PARTS)

agentdojo: host $(TOOLS)/agentdojo/ready
	PYTHONDONTWRITEBYTECODE=1 $(TOOLS)/agentdojo/bin/python benches/agentdojo/replay.py $(TOOLCELL)

$(TOOLS)/agentdojo/ready: benches/agentdojo/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

soak: wasm-target
	cargo bench --locked --bench soak -- $(PARTS)

fuzz:
	fuzz/run.sh $(PARTS)

lint: module-target test-tools
	cargo fmt --all --check
	ruff format --check .
	ruff check .
	mypy sdk/python/toolcell_sdk sdk/python/toolcell_entry.py plugins/sql/plugin.py
	mypy plugins/python/*.py
	mypy --platform linux benches/agentdojo/*.py
	mypy templates/python/plugin.py
	mypy --platform linux clients/python scripts/package.py examples/*.py benches/servers/clients.py
	biome ci --error-on-warnings
	tsc
	tsc --noEmit --project clients/node
	cargo clippy $(GUEST) --workspace --exclude toolcell --all-targets -- -D warnings
	cargo clippy $(GUEST:wasm32-wasip2=wasm32-wasip1) --package kinds --example program -- -D warnings
	cargo clippy --locked --all-targets --features fuzzing -- -D warnings
	for features in '' agent mcp; do \
	  cargo clippy --locked --no-default-features --features "$$features" -- -D warnings || exit; \
	done
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps
