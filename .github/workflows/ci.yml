name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        goal: [reproduce-table1, reproduce-takeaway3 PROFILE=authors, test]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/cache@v6
        with:
          path: ~/.cache/huggingface
          key: models-${{ hashFiles('paper_targets/models/smollm2-135m.toml') }}
      - run: make ${{ matrix.goal }}
      - if: matrix.goal == 'reproduce-table1'
        uses: actions/upload-artifact@v7
        with:
          name: smoke-report
          path: runs/smoke/report

  # These runners can't run Docker, so this covers all that needs no sandbox.
  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make reproduce-takeaway3 PROFILE=authors
      - run: scripts/install dev
      - run: .venv/bin/pytest tests/test_other_systems.py tests/grading/test_{choice,maths,symbolic,values}.py
