# Defines Eigen3::Eigen from the submodule if it is checked out. Otherwise it takes the same release
# from the cmeel-eigen package of the Python in use, if any, or else the system's.
if(TARGET Eigen3::Eigen)
  return()
endif()

if(EXISTS "${PROJECT_SOURCE_DIR}/third_party/eigen/Eigen/Core")
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE "${PROJECT_SOURCE_DIR}/third_party/eigen")
  return()
endif()

if(Python_EXECUTABLE)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE juntas_eigen_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(Eigen3 QUIET NO_MODULE HINTS "${juntas_eigen_hint}")
if(NOT Eigen3_FOUND)
  message(FATAL_ERROR "Eigen was not found. Run `git submodule update --init --checkout`, "
                      "or install Eigen 3.4 (libeigen3-dev on Debian).")
endif()
