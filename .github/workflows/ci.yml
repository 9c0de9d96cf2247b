name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements-dev.txt
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Set up micromamba, which installs actionlint
        uses: mamba-org/setup-micromamba@v2
      - run: make test

  lowest:
    name: The lowest versions that pyproject.toml allows
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - run: pip install uv && make test-lowest

  no-extras:
    name: The client and the checks need only boto3
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install .
      - shell: python
        run: |
          from agentcore_memory import Memory, MemorySpec, Semantic
          from agentcore_memory.spec.render import render
          from agentcore_memory_checks import check_memory

          spec = MemorySpec(name="support", strategies=[Semantic()])
          assert check_memory(render(spec)) == []
          Memory("support-0123456789", spec=spec, region="us-east-1").actor("ana")
