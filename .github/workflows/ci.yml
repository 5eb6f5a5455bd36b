name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}  # runs are verified with the code that made them
      - uses: actions/setup-python@v5
        with: {python-version: "3.11", cache: pip}
      - run: bash .ci/run

  official-baseline:
    name: The FM on the official KuaiRand-Pure
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11", cache: pip}
      - run: make setup
      - run: |
          source .venv/bin/activate
          sed -i 's/^dataset: .*/dataset: kuairand-pure/' params.yaml
          dvc repro baseline
          jq --exit-status .matches_published out/baseline/yardsticks.json
