name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # one check installs from a git URL, which clones this checkout
      - uses: actions/setup-python@v5
        with:
          python-version: | # the oldest and the newest in .ci/run
            3.11
            3.14
      - run: .ci/run
