# `make help` lists the targets, and docs/development.md describes them.
PYTHON ?= python3
VENV ?= .venv
# The build tree of the editable install. The module and the C++ tests share its core.
TREE ?= build/core
# ON makes warnings in our C++ errors.
WERROR ?= OFF
# ON builds the CUDA back end. It is the default where there are both nvcc and an NVIDIA driver.
CUDA ?= $(shell command -v nvcc >/dev/null && nvidia-smi -L >/dev/null 2>&1 && echo ON || echo OFF)
# The percentage of the random cases that sanitizers and emulators run, and the rounds of `fuzz`.
PERCENT ?= 10
ROUNDS ?= 20
# Each file of Python tests stays in one process, so that its fixtures are made once. A search uses
# every core, so more processes than this gain little.
PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist loadfile

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export CTEST_PARALLEL_LEVEL ?= 2
# With ccache, the other trees reuse the core, provided that they call the compiler by the same name.
ifeq ($(origin CXX),default)
export CXX := c++
endif
ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
export CCACHE_BASEDIR ?= $(CURDIR)
endif

CPP_SOURCES := $(shell find cpp benchmarks examples -name '*.[ch]pp' -o -name '*.cu' -o -name '*.cuh' -o -name '*.h')
CORE_INPUTS := $(shell find cpp -type f -not -path 'cpp/tests/*') CMakeLists.txt pyproject.toml
SANITIZERS := test-asan-gcc test-asan-clang test-tsan-gcc test-tsan-clang
EMULATORS := test-no-avx test-avx2 test-neon
# The tests that depend most on the interpreter: conversions, files, pickles, threads and signals.
QUICK_TESTS := tests/files tests/cli/test_cli.py tests/models/test_saving.py \
	tests/search/test_input.py tests/search/test_runtime.py tests/search/test_search.py

.PHONY: $(shell sed -n 's/^\([a-z][a-z0-9-]*\):.*/\1/p' Makefile) $(SANITIZERS)
.PRECIOUS: $(VENV)/group-%

# $(call build,TREE,CMAKE OPTIONS,TARGETS) builds the targets, by default the core and its tests, and
# $(call ctest,TREE) runs the tests.
build = $(BIN)/cmake -S . -B $(1) -G Ninja --log-level=WARNING -DJUNTAS_WERROR=$(WERROR) \
	-DPython_EXECUTABLE=$(BIN)/python -DJUNTAS_BUILD_TESTS=ON -DCMAKE_TEST_LAUNCHER= \
	-DJUNTAS_TEST_CUDA=OFF $(2) && $(BIN)/cmake --build $(1) $(addprefix --target ,$(3))
ctest = $(BIN)/ctest --test-dir $(1) --output-on-failure --no-tests=error
# $(call install,TREE,PIP OPTIONS) builds only the module, with the environment's own build tools.
install = $(BIN)/pip install -q --no-build-isolation -Cbuild-dir=$(1) -Cbuild.targets=_core \
	-Ccmake.define.JUNTAS_WERROR=$(WERROR) $(2) .

help: ## list these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "%-18s %s\n", $$1, $$2}'

demo: install ## install the package, and search scikit-learn's digits
	$(BIN)/python examples/digits.py

install: $(VENV)/installed ## install the package in .venv, in editable mode

test: test-cpp test-python ## run the C++ and Python tests

test-cpp: install ## run the C++ tests
	$(call build,$(TREE))
	$(call ctest,$(TREE))

test-python: $(VENV)/extras $(VENV)/group-test ## run the Python tests
	$(BIN)/pytest -q $(PARALLEL)

test-quick: $(VENV)/extras $(VENV)/group-test ## run the quick Python tests
	$(BIN)/pytest -q $(PARALLEL) $(QUICK_TESTS)

test-cuda: install ## compile the CUDA back end, and test it under an emulator and on any GPU
	$(call build,$(TREE),-DJUNTAS_TEST_CUDA=ON,cuda_tests)
	$(call ctest,$(TREE)) --tests-regex test_cuda

test-limits: $(VENV)/extras $(VENV)/group-test ## test the size limits and failed allocations
	$(BIN)/pytest -q tests/search/test_limits.py tests/search/test_memory.py

test-embedding: install $(VENV)/group-test ## build and run the C++ example and guide
	$(BIN)/pytest -q tests/packaging/test_embedding.py

test-installs: install $(VENV)/group-test $(VENV)/group-packaging ## install a wheel, an sdist and a git URL
	$(BIN)/pytest -v tests/packaging/test_installs.py

test-lower-bounds: $(VENV)/group-packaging ## run the Python tests on the oldest supported dependencies
	$(BIN)/uv venv -q --clear --python $(BIN)/python build/oldest
	$(OLDEST_PIP) --resolution lowest-direct -r pyproject.toml --extra all --group build-backend
	$(OLDEST_PIP) --group test
	$(OLDEST_PIP) --no-deps --no-build-isolation -Cbuild-dir=build/oldest-core .
	build/oldest/bin/pytest -q $(PARALLEL)
OLDEST_PIP = $(BIN)/uv pip install --python build/oldest

test-sanitizers: $(SANITIZERS) test-asan-python ## run the tests under ASan, UBSan and TSan

SANITIZE_asan := -O1 -g1 -fsanitize=address,undefined,float-cast-overflow \
	-fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
SANITIZE_tsan := -O1 -g1 -fsanitize=thread
# One of them uses the standard library that macOS has.
LIBRARY_asan-clang := -stdlib=libc++
COMPILER_gcc := g++
COMPILER_clang := clang++
$(SANITIZERS) $(EMULATORS) test-mingw: export JUNTAS_TEST_PERCENT := $(PERCENT)
$(SANITIZERS): test-%: $(VENV)/group-build
	$(call build,build/$*,-DCMAKE_CXX_COMPILER=$(COMPILER_$(lastword $(subst -, ,$*))) \
		-DCMAKE_BUILD_TYPE=None \
		-DCMAKE_CXX_FLAGS='$(strip $(SANITIZE_$(firstword $(subst -, ,$*))) $(LIBRARY_$*))')
	$(call ctest,build/$*)

# This omits UBSan, which would double the compile time. `python -S` hides the editable install.
test-asan-python: install $(VENV)/group-test ## run random fits against a module built with ASan
	CXX=g++ $(call install,build/asan-python,--no-deps --upgrade --target build/asan-site \
		-Ccmake.build-type=None -Cinstall.strip=false \
		-Ccmake.define.CMAKE_CXX_FLAGS='-O1 -fsanitize=address -D_GLIBCXX_ASSERTIONS')
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONPATH=build/asan-site:$$(echo $(VENV)/lib/python*/site-packages) \
		$(BIN)/python -S -m pytest -q --capture=sys tests/models/test_random_tables.py

# On an x86 machine. Forcing the kernel fails if the emulated processor is not found to have it.
test-emulators: $(EMULATORS) ## run the C++ tests on emulated processors

test-no-avx: install
	$(call build,$(TREE),-DCMAKE_TEST_LAUNCHER='qemu-x86_64;-cpu;qemu64')
	$(call ctest,$(TREE))

test-avx2: install
	$(call build,$(TREE),-DCMAKE_TEST_LAUNCHER='qemu-x86_64;-cpu;Haswell')
	JUNTAS_FORCE_KERNEL=avx2 $(call ctest,$(TREE))

# Only the kernels are under test, and they are always optimised. The rest is built quickly.
test-neon: $(VENV)/group-build
	$(call build,build/arm,-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
		-DCMAKE_CROSSCOMPILING_EMULATOR='qemu-aarch64;-L;/usr/aarch64-linux-gnu')
	JUNTAS_FORCE_KERNEL=neon $(call ctest,build/arm)

test-mingw: export WINEPREFIX := $(CURDIR)/build/wine
test-mingw: export WINEDEBUG := -all
test-mingw: $(VENV)/group-build ## run the C++ tests as Windows programs
	$(call build,build/mingw,-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_EXE_LINKER_FLAGS=-static \
		-DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix -DCMAKE_CROSSCOMPILING_EMULATOR=wine)
	$(call ctest,build/mingw)

fuzz: export JUNTAS_TEST_ROUNDS := $(ROUNDS)
fuzz: test-cpp ## run many rounds of the C++ tests' random cases

lint: $(VENV)/extras $(VENV)/group-lint ## check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	! grep -rnE '^ *(import juntas$$|from juntas import [^_])' python/juntas --include='*.py' --exclude-dir=cli
	@$(BIN)/clang-format --dry-run --Werror $(CPP_SOURCES)
	$(BIN)/cmake -P cpp/cmake/check_layers.cmake

format: $(VENV)/group-lint ## format the Python and C++ sources
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CPP_SOURCES)

docs: $(VENV)/extras $(VENV)/group-docs ## build the manual in build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/docs

bench: $(VENV)/extras $(VENV)/group-bench ## run the benchmarks
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/reach.py --k 4 6 8

bench-cuda: install ## time searches on a GPU, through the C++ API
	$(call build,$(TREE),-DJUNTAS_USE_CUDA=ON,time_gpu)
	$(TREE)/time_gpu

$(VENV)/installed: $(VENV)/group-build $(CORE_INPUTS)
	$(call install,$(TREE),-Ccmake.define.JUNTAS_USE_CUDA=$(CUDA) --editable)
	touch $@

$(VENV)/extras: pyproject.toml | $(VENV)/installed
	$(BIN)/pip install -q --only-deps --no-build-isolation '.[all]'
	touch $@

$(VENV)/group-%: $(VENV)/created pyproject.toml
	$(BIN)/pip install -q --group $*
	touch $@

$(VENV)/created:
	$(PYTHON) -m venv --upgrade-deps $(VENV)
	touch $@
