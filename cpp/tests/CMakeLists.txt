add_library(juntas_test_main STATIC main.cpp)
juntas_compile_options(juntas_test_main)
target_compile_definitions(juntas_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_include_directories(juntas_test_main SYSTEM PUBLIC ${PROJECT_SOURCE_DIR}/third_party/doctest)
# Some tests cover parts of the engine that the public API does not reach alone.
target_include_directories(juntas_test_main PUBLIC . ../src)
target_link_libraries(juntas_test_main PUBLIC juntas::juntas Threads::Threads)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS test_*.cpp)
list(FILTER sources EXCLUDE REGEX "/cuda/[^/]*$")
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  juntas_compile_options(${name})
  target_link_libraries(${name} PRIVATE juntas_test_main)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_subdirectory(cuda)

# A sanitized build is not inlined fully.
if(TARGET juntas_kernel_avx2 AND CMAKE_NM AND NOT JUNTAS_IS_SANITIZED AND NOT MSVC)
  foreach(isa avx2 avx512)
    add_test(NAME ${isa}_shares_no_code
      COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJECT=$<TARGET_OBJECTS:juntas_kernel_${isa}>
        -P ${CMAKE_CURRENT_SOURCE_DIR}/shares_no_code.cmake)
  endforeach()
endif()
