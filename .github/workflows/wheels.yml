name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
      - name: Test the C++ core
        shell: bash
        run: |
          python -m pip install cmeel-eigen==3.4.1 "cibuildwheel>=4.4,<5"
          cmake -S . -B build/cpp -DPython_EXECUTABLE="$(python -c 'import sys; print(sys.executable)')"
          cmake --build build/cpp --config Release --parallel 4
          ctest --test-dir build/cpp --build-config Release --output-on-failure
      - name: Build and test the wheels
        run: python -m cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz
