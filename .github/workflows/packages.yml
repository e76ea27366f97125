# Keeps the packages as artifacts of the run. It publishes nothing.
name: Packages

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A Linux binary needs a glibc as new as its builder's, hence the older Ubuntu.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: packaging/build
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.os }}
          path: target/packages/
          if-no-files-found: error
