#!/usr/bin/env bash
# Installs the linters and the official clients that the tests use, into the folder given.
set -euo pipefail
tools=$1

python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet --disable-pip-version-check --requirement tests/python/requirements.txt
