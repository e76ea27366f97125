name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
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
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt

      - name: Let Codex's sandbox make user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - name: Everything
        if: runner.os == 'Linux'
        run: .ci/run

      # The integration tests read /proc, so the other systems run the rest.
      - name: Lints and unit tests
        if: runner.os != 'Linux'
        run: |
          cargo clippy --locked --workspace --all-targets -- -D warnings
          cargo test --locked --lib
      - name: Real turns through the packages
        if: runner.os == 'macOS'
        run: packaging/test npm wheel
