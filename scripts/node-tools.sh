#!/usr/bin/env bash
# Fills node_modules. If the system's Node.js is too old, a newer one goes into the folder given.
set -euo pipefail
export PATH=$1/bin:$PATH

if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
  conda=$(command -v micromamba mamba conda | head -n 1) || true
  [ -n "$conda" ] || { echo "error: this needs Node.js 22 or later, from https://nodejs.org" >&2; exit 2; }
  "$conda" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge 'nodejs=22' >&2
  hash -r
fi
npm ci --no-audit --no-fund --loglevel error
