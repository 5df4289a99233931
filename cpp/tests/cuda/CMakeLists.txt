add_custom_target(cuda_tests)

function(juntas_add_cuda_test name)
  add_executable(test_${name} test_cuda.cpp ${ARGN})
  juntas_compile_options(test_${name})
  target_include_directories(test_${name} PRIVATE .. ../../src)
  target_include_directories(test_${name} SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/third_party/doctest)
  target_link_libraries(test_${name} PRIVATE juntas::juntas Threads::Threads)
  set_source_files_properties(test_cuda.cpp PROPERTIES COMPILE_OPTIONS -O1)
  add_dependencies(cuda_tests test_${name})
  add_test(NAME test_${name} COMMAND test_${name})
  set_tests_properties(test_${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

if(JUNTAS_USE_CUDA)
  juntas_add_cuda_test(cuda)
endif()

# The emulated device comes before the library on the link line, so the linker never loads the
# library's own device.cu or device_absent.cpp.
if(JUNTAS_TEST_CUDA)
  juntas_add_cuda_test(cuda_emulated emulator/device.cpp)
  target_include_directories(test_cuda_emulated PRIVATE emulator)
  target_compile_definitions(test_cuda_emulated PRIVATE JUNTAS_EMULATED JUNTAS_NO_HINTS)
  # A fortified longjmp refuses to switch stacks.
  set_source_files_properties(emulator/device.cpp PROPERTIES COMPILE_OPTIONS
    "-O2;-U_FORTIFY_SOURCE;-fcf-protection=none;-fno-strict-aliasing;$<$<BOOL:${JUNTAS_IS_X86}>:-mpopcnt>")
  add_dependencies(cuda_tests juntas_cuda_device time_gpu)
endif()
