# Compiles the one kernel source for each instruction set that the target may have.
function(juntas_add_kernel isa)
  set(target juntas_kernel_${isa})
  add_library(${target} OBJECT cpu/kernel.cpp)
  juntas_compile_options(${target})
  target_include_directories(${target} PRIVATE ..)
  target_compile_definitions(${target} PRIVATE
    JUNTAS_ISA_${isa} JUNTAS_KERNEL=${isa}_kernel JUNTAS_KERNEL_NAME="${isa}")
  # With partial redundancy elimination, GCC holds each running sum in two registers and spills.
  target_compile_options(${target} PRIVATE ${ARGN} $<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre>)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC spills vectors as if the stack of Windows were aligned for them, which it is not.
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
  if(JUNTAS_IS_SANITIZED)
    target_compile_definitions(${target} PRIVATE JUNTAS_NO_HINTS)
    # Instrumenting the huge functions that this would make takes minutes.
    target_compile_options(${target} PRIVATE
      $<$<CXX_COMPILER_ID:GNU>:-fno-inline-functions-called-once>)
  elseif(NOT MSVC)
    # In a debug build too: a function that is not inlined could be shared with baseline code.
    target_compile_options(${target} PRIVATE -O3)
  endif()
  # A link-time optimiser would mix the instruction sets.
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_sources(juntas PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

juntas_add_kernel(baseline)

# Ask the compiler, for CMAKE_SYSTEM_PROCESSOR names the host in some cross builds.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" JUNTAS_IS_X86)
check_cxx_symbol_exists(__aarch64__ "" JUNTAS_IS_ARM)

if(CMAKE_OSX_ARCHITECTURES MATCHES ";")
  message(WARNING "A universal build of juntas has only the slow baseline kernel. "
                  "Build each architecture alone, and join the results with lipo.")
elseif(JUNTAS_IS_X86)
  juntas_add_kernel(avx2 -mavx2 -mfma -mpopcnt)
  juntas_add_kernel(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vbmi -mavx512vbmi2
    -mavx512bitalg -mavx512vpopcntdq -mfma -mpopcnt
    # GCC 12's own intrinsics trip these.
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized$<SEMICOLON>-Wno-maybe-uninitialized>")
  target_compile_definitions(juntas PRIVATE JUNTAS_X86_KERNELS)
elseif(MSVC AND CMAKE_CXX_COMPILER_ARCHITECTURE_ID STREQUAL "x64")
  juntas_add_kernel(avx2 /arch:AVX2)
  juntas_add_kernel(avx512 /arch:AVX512)
  target_compile_definitions(juntas PRIVATE JUNTAS_X86_KERNELS)
elseif(JUNTAS_IS_ARM)
  juntas_add_kernel(neon)
  target_compile_definitions(juntas PRIVATE JUNTAS_NEON_KERNEL)
endif()
