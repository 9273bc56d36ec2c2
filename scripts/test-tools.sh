#!/usr/bin/env bash
# Installs the linters, and the official clients and servers that the tests use. Everything goes
# into the folder given and into node_modules; nothing is installed on the system.
set -euo pipefail
tools=$(realpath -m "$1")
mkdir -p "$tools"

fail() { echo "error: $1" >&2; exit 2; }

python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet --disable-pip-version-check --requirement tests/python/requirements.txt

scripts/node-tools.sh "$tools/node"

# Unpacked and not installed, since installing would start them as services.
for server in nginx docker-registry; do
  command -v "$server" >/dev/null && continue
  command -v apt-get >/dev/null || fail "the tests need \`$server\` on PATH"
  mkdir -p "$tools/debian/lists/partial"
  apt=(apt-get -qq -o "Dir::State::Lists=$tools/debian/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o "APT::Sandbox::User=$(id -un)")
  [ -n "${updated:-}" ] || "${apt[@]}" update
  updated=yes
  (cd "$tools/debian" && "${apt[@]}" download "$server" && dpkg-deb --extract "$server"_*.deb . && rm "$server"_*.deb)
done
rm -rf "$tools/debian/lists"
