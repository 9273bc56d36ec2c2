name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x64, runner: ubuntu-latest, untested: false }
          - { name: darwin-arm64-untested, runner: macos-latest, untested: true }
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    continue-on-error: ${{ matrix.untested }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - name: The tag is the crate's version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make dist
      - name: The wheel installs, and runs a sample
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index dist/*.whl
          "$RUNNER_TEMP/venv/bin/toolcell" add sample://calculate --yes
          "$RUNNER_TEMP/venv/bin/toolcell" call calculate expression='2^100'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist/

  draft:
    needs: packages
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: cd dist && sha256sum toolcell-* > SHA256SUMS
      - name: A draft, for a maintainer to publish
        env:
          GH_TOKEN: ${{ github.token }}
          NOTES: The Linux packages need glibc 2.17 or later. **The macOS packages are untested.**
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --notes "$NOTES"
