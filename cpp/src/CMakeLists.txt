add_library(juntas STATIC kernels/cpu/dispatch.cpp)
add_library(juntas::juntas ALIAS juntas)
juntas_compile_options(juntas)
target_compile_features(juntas PUBLIC cxx_std_17)
target_include_directories(juntas
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> PRIVATE .)
target_link_libraries(juntas PRIVATE Threads::Threads $<BUILD_INTERFACE:Eigen3::Eigen>)

# Most of a source's compile time goes to the standard library and Eigen, so the sources of a
# directory are compiled in batches. File-local names must therefore be unique in a directory.
set(sources_per_batch 10)
set_target_properties(juntas PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
# GCC takes a source in a batch for a header.
target_compile_options(juntas PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
foreach(directory
    common data search search/space search/score search/score/criteria search/select search/cpu
    search/parity search/strategy significance junta interactions exposure polynomial sum)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  target_sources(juntas PRIVATE ${sources})
  set(index 0)
  foreach(source ${sources})
    math(EXPR batch "${index} / ${sources_per_batch}")
    math(EXPR index "${index} + 1")
    string(MAKE_C_IDENTIFIER ${directory}_${batch} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endforeach()

add_subdirectory(kernels)
add_subdirectory(search/cuda)
