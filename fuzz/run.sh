#!/usr/bin/env bash
# Fuzzes the named parsers, or all, for FUZZ_SECONDS each. What it finds goes to target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

targets=("$@")
[ $# -gt 0 ] || targets=(policy env_file log events sections openapi json)
RUSTC_WORKSPACE_WRAPPER="$PWD/fuzz/instrument.sh" cargo build --locked --features fuzzing --example fuzz

for name in "${targets[@]}"; do
  corpus="target/fuzz/$name"
  mkdir -p "$corpus"
  case "$name" in
    policy) cp policies/*.toml "$corpus" ;;
    # A line each, since short inputs mutate better.
    log) find tests/frozen -name '*.jsonl' -exec cat {} + | split -l 1 - "$corpus/line-" ;;
  esac
  cp fuzz/seeds/"$name"/* "$corpus"
  FUZZ_TARGET="$name" target/debug/examples/fuzz "$corpus" -artifact_prefix="target/fuzz/$name-" \
    -max_total_time="${FUZZ_SECONDS:-300}" -max_len=16384 -timeout=10 -print_final_stats=1
done
