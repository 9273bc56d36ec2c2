name: CI

on:
  push:
    branches: [main]
  pull_request:
  # Advisories appear without any push.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  dependencies:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: 1.95.0
          command: check advisories licenses bans sources

  test:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: Swatinem/rust-cache@v2
      # One test mounts a small disk, in a namespace of its own.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: make host plugins
      - uses: actions/upload-artifact@v4
        with:
          name: toolcell-linux-x86_64
          path: target/release/toolcell
      - uses: actions/upload-artifact@v4
        with:
          name: sample-plugins
          path: |
            plugins/*.wasm
            policies/*.toml
