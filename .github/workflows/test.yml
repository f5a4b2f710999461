name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, command: make lint test test-agents }
          - { runner: macos-15, command: make test }
          # The end-to-end tests need a POSIX shell and signals.
          - { runner: windows-2025, command: cargo test --locked --lib }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os != 'Windows'
      - name: Install the sandbox, and let it make namespaces
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap libssl-dev pkg-config
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: ${{ matrix.command }}
