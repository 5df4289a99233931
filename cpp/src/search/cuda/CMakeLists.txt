# The host code is plain C++, and is in every build. Only device.cu needs nvcc.
set(sources batch_runner.cpp column_cache.cpp cuda_backend.cpp problem_shape.cpp regions.cpp
  target_tables.cpp)
target_sources(juntas PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY juntas PROPERTIES UNITY_GROUP search_cuda)

if(JUNTAS_USE_CUDA OR JUNTAS_TEST_CUDA)
  add_library(juntas_cuda_device OBJECT EXCLUDE_FROM_ALL device.cu)
  juntas_cuda_options(juntas_cuda_device)

  add_executable(time_gpu EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/benchmarks/timing/time_gpu.cu)
  juntas_cuda_options(time_gpu)
  set_target_properties(time_gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(time_gpu PRIVATE juntas::juntas)
endif()

if(JUNTAS_USE_CUDA)
  target_sources(juntas PRIVATE $<TARGET_OBJECTS:juntas_cuda_device>)
  # The static runtime loads the driver on first use, so a program also starts without one.
  target_link_libraries(juntas PRIVATE CUDA::cudart_static)
else()
  target_sources(juntas PRIVATE device_absent.cpp)
endif()
