# The checks on Linux, and the tests on all three systems. Tests that need a Fiji or real images skip.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: python -m pip install --editable ".[dev]"
      - run: ruff check .
      - run: ruff format --check .
      - run: for system in linux win32 darwin; do mypy --platform "$system"; done

  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11"]
        include:
          - {system: ubuntu-latest, python: "3.13"}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: python -m pip install --editable ".[test]"
      # PYTHONUTF8 stays unset, so that Windows runs with its users' code page.
      - name: Run the demo in a folder with a space and accents
        run: vivoseg demo --output "${{ runner.temp }}/démo 魚"
      - run: python -m pytest -n 2
