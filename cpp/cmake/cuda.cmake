# Finds nvcc, and defines how our CUDA sources are compiled.

# Machine code for sm_80 runs on every sm_8x, and later GPUs compile its PTX. 90a-real in place of
# 90-real selects wgmma, which a build for the tests alone compiles.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  if(JUNTAS_USE_CUDA)
    set(CMAKE_CUDA_ARCHITECTURES 80 90-real)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90a-real)
  endif()
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)

function(juntas_cuda_options target)
  target_compile_features(${target} PRIVATE cuda_std_17)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/cpp/include ${PROJECT_SOURCE_DIR}/cpp/src)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY Static
    INTERPROCEDURAL_OPTIMIZATION OFF)
  # The screens' error bounds allow only the fused products that their source asks for.
  target_compile_options(${target} PRIVATE --fmad=false
    $<$<BOOL:${JUNTAS_WERROR}>:--Werror=all-warnings>)
endfunction()
