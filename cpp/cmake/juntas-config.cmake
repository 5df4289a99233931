# Read by find_package(juntas). Eigen is compiled into the library, so it is not needed here.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
set(juntas_HAS_CUDA @JUNTAS_USE_CUDA@)
if(juntas_HAS_CUDA)
  find_dependency(CUDAToolkit)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/juntas-targets.cmake")
