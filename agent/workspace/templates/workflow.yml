name: Verify

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # a run is verified with the code that made it
      - uses: actions/setup-python@v5
        with:
          python-version: "PYTHON_VERSION"
          cache: pip
      # Give this step your DVC remote's credentials under `env`, from the repository's secrets.
      - run: bash ci/verify
