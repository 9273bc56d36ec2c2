#!/usr/bin/env bash
# Runs `toolcell run` or `chat` with a model: the configured one, or else a small real one on
# loopback that is stopped afterwards.
set -euo pipefail

if [ -n "${TOOLCELL_PROVIDER:-}${TOOLCELL_MODEL:-}${TOOLCELL_BASE_URL:-}${TOOLCELL_API_KEY:-}" ]; then
  exec "$@"
fi

repository=HuggingFaceTB/SmolLM2-1.7B-Instruct
modelfile=$(dirname "$0")/Modelfile
model=toolcell-demo
home=${TOOLCELL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/toolcell}/demo
use_a_key="To use a hosted model instead, set its provider and key. This lists the names for TOOLCELL_MODEL:
  TOOLCELL_PROVIDER=anthropic ANTHROPIC_API_KEY=... make run"

say() { printf '%s\n' "$@" >&2; }
fail() { say "error: $1" "$use_a_key"; exit 2; }
first_on_path() { for name in "$@"; do command -v "$name" && return; done; return 0; }

ollama=$(first_on_path ollama "$home/ollama/bin/ollama")
conda=$(first_on_path micromamba mamba conda)
[ -n "$ollama$conda" ] || fail "no model is configured. Install Ollama (https://ollama.com) to run one locally."
command -v curl >/dev/null || fail "no model is configured. Install curl to fetch a local one."

say "No model is configured, so $repository will run locally, on Ollama."
[ -n "$ollama" ] || say "  To download: Ollama, from conda-forge (about 100 MB), to unpack in $home/ollama"
[ -e "$home/imported" ] || say "  To download: the model, from Hugging Face (3.4 GB)" \
  "  Importing it needs about 14 GB of disk for a few minutes; 1.8 GB is kept, in $home/models"
say "$use_a_key" ""
mkdir -p "$home"

if [ -z "$ollama" ]; then
  # Conda would otherwise keep its index and archives in a cache of its own.
  CONDA_PKGS_DIRS=$home/packages "$conda" create --yes --prefix "$home/ollama" \
    --override-channels --channel conda-forge 'ollama=*=cpu*' >&2 ||
    fail "$conda could not install Ollama. Install it from https://ollama.com."
  rm -rf "$home/packages"
  ollama=$home/ollama/bin/ollama
fi

# Ollama gets a home of its own, so that the user's models and server are left alone.
run_ollama() { HOME=$home OLLAMA_MODELS=$home/models OLLAMA_NO_CLOUD=1 exec "$ollama" "$@"; }
log=$(mktemp)
(OLLAMA_HOST=127.0.0.1:0 run_ollama serve) >"$log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null && wait "$server" || true; rm -f "$log"' EXIT
for _ in $(seq 300); do
  address=$(sed -n 's/.*Listening on \(127\.0\.0\.1:[0-9]*\).*/\1/p' "$log")
  if [ -n "$address" ] || ! kill -0 "$server" 2>/dev/null; then break; fi
  sleep 0.1
done
[ -n "$address" ] || fail "Ollama did not start: $(tail -n 3 "$log")"

download() {
  [ -e "$home/weights/$1" ] && return
  say "Downloading $1"
  curl --fail --location --retry 3 --continue-at - --progress-bar --create-dirs \
    --output "$home/weights/$1.part" "${HF_ENDPOINT:-https://huggingface.co}/$repository/resolve/main/$1" ||
    fail "could not download $1. Set HF_ENDPOINT to a mirror of Hugging Face that you can reach."
  mv "$home/weights/$1.part" "$home/weights/$1"
}

create() { (OLLAMA_HOST=$address run_ollama create "$model" "$@") >&2 || fail "Ollama could not import the model."; }

if [ ! -e "$home/imported" ]; then
  for file in config.json tokenizer.json tokenizer_config.json special_tokens_map.json model.safetensors; do
    download "$file"
  done
  say "Importing the model; this takes a minute or two."
  cp "$modelfile" "$home/Modelfile"
  create --quantize q8_0 --file "$home/Modelfile"
  cp "$modelfile" "$home/imported"
elif ! cmp -s "$modelfile" "$home/imported"; then
  sed "s|^FROM .*|FROM $model|" "$modelfile" >"$home/Modelfile"
  create --file "$home/Modelfile"
  cp "$modelfile" "$home/imported"
fi

# An import leaves three full-size copies: the download, Ollama's copy of it, and the conversion.
rm -rf "$home/weights"
used=$(grep -rhoE 'sha256:[0-9a-f]{64}' "$home/models/manifests" | tr : -) ||
  fail "the model is gone from $home. Delete that folder to fetch it again."
for blob in "$home"/models/blobs/sha256-*; do
  [[ $used == *"${blob##*/}"* ]] || rm -f "$blob"
done

# So small a model chooses well only among a few tools, and Ollama's /v1 ignores its temperature.
TOOLCELL_PROVIDER=ollama TOOLCELL_BASE_URL=http://$address/v1 TOOLCELL_MODEL=$model "$1" "$2" \
  --tool calculate --tool get_current_time --tool text_stats --param temperature=0 "${@:3}"
