name: CI

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

env:
  WERROR: "ON"
  PIP_NO_CACHE_DIR: "1"

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.14"]
        targets: [demo test, lint docs, test-embedding, test-asan-python, test-asan-gcc]
        include:
          - { python: "3.15", targets: demo test }
          - { python: "3.14", targets: test-emulators, packages: g++-aarch64-linux-gnu }
          - { python: "3.14", targets: test-cuda, packages: nvidia-cuda-toolkit }
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: sudo .ci/setup ${{ matrix.packages }}
      - run: make ${{ matrix.targets }}

  weekly:
    if: github.event_name == 'schedule'
    strategy:
      fail-fast: false
      matrix:
        target: [test-tsan-gcc, test-tsan-clang, test-asan-clang, test-installs, test-lower-bounds]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
      - run: sudo .ci/setup clang libclang-rt-dev libc++-dev libc++abi-dev
      - run: make ${{ matrix.target }}
