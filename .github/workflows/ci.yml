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
        goal: [reproduce-table1, test]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ hashFiles('paper_targets/models/smollm2-135m.toml') }}
      - run: make ${{ matrix.goal }}
      - if: matrix.goal == 'reproduce-table1'
        uses: actions/upload-artifact@v4
        with:
          name: smoke-report
          path: runs/smoke/report
