name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  plugin:
    runs-on: ubuntu-latest
    env:
      # Set this repository variable to the Git URL that you install toolcell from.
      TOOLCELL_GIT: ${{ vars.TOOLCELL_GIT }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/toolcell
          key: toolcell-@VERSION@
      - run: command -v toolcell || cargo install --locked --git "${TOOLCELL_GIT:?}" toolcell
      - run: @SETUP@
      - run: toolcell build --plugins dist
      - run: toolcell check --strict --plugins dist
      - run: @TEST@
      - uses: actions/upload-artifact@v4
        with:
          name: @NAME@
          path: dist/*.wasm
