cmake_minimum_required(VERSION 3.21)
project(juntas VERSION 0.2.0 LANGUAGES CXX)

option(JUNTAS_BUILD_TESTS "Build the C++ tests" ${PROJECT_IS_TOP_LEVEL})
option(JUNTAS_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(JUNTAS_WERROR "Treat warnings in our own code as errors" OFF)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
endif()
find_package(Threads REQUIRED)
include(cpp/cmake/eigen.cmake)
include(cpp/cmake/flags.cmake)

add_library(juntas STATIC
  cpp/src/bit_slices.cpp
  cpp/src/cells.cpp
  cpp/src/groups.cpp
  cpp/src/kernels/dispatch.cpp
  cpp/src/monomials.cpp
  cpp/src/quantiles.cpp
  cpp/src/samples.cpp
  cpp/src/tails.cpp
  cpp/src/tasks.cpp
  cpp/src/threads.cpp)
add_library(juntas::juntas ALIAS juntas)
juntas_compile_options(juntas)
target_compile_features(juntas PUBLIC cxx_std_17)
target_include_directories(juntas
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> PRIVATE cpp/src)
target_link_libraries(juntas PRIVATE Threads::Threads $<BUILD_INTERFACE:Eigen3::Eigen>)
include(cpp/cmake/search.cmake)
include(cpp/cmake/fourier.cmake)
include(cpp/cmake/sum.cmake)
include(cpp/cmake/kernels.cmake)

if(SKBUILD)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS
    cpp/bindings/core.cpp cpp/bindings/fourier.cpp cpp/bindings/interactions.cpp
    cpp/bindings/sum.cpp cpp/bindings/verdict.cpp)
  juntas_compile_options(_core)
  target_link_libraries(_core PRIVATE juntas::juntas)
  install(TARGETS _core DESTINATION juntas)
  return()
endif()

if(JUNTAS_INSTALL)
  include(cpp/cmake/install.cmake)
endif()
if(JUNTAS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
