# One program, built twice: `gemm_llvm` with LLVM's schedules and `gemm` with the stored ones.
# docs/guides/ship-schedules.md walks through it. The target `search` is its first step.
cmake_minimum_required(VERSION 3.25)
project(gemm LANGUAGES CXX)

set(GPU gfx90a CACHE STRING "The GPU to compile for")
set(SCHEDULES "${PROJECT_SOURCE_DIR}/gemm.schedules" CACHE FILEPATH "The file to commit")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_program(GCNSCHED gcnsched REQUIRED)
find_path(HIP_HEADERS hip/hip_runtime_api.h PATHS /opt/rocm/include REQUIRED)
find_library(HIP_RUNTIME amdhip64 PATHS /opt/rocm/lib REQUIRED)

set_source_files_properties(kernels.hip PROPERTIES LANGUAGE CXX
  COMPILE_OPTIONS "-xhip;--offload-arch=${GPU};-O3;-nogpuinc;-nogpulib")

foreach(program gemm_llvm gemm)
  add_executable(${program} main.cpp kernels.hip)
  target_compile_definitions(${program} PRIVATE __HIP_PLATFORM_AMD__)
  target_include_directories(${program} PRIVATE "${HIP_HEADERS}")
  target_link_libraries(${program} "${HIP_RUNTIME}")
endforeach()

add_custom_target(search
  COMMAND "${GCNSCHED}" submit "${PROJECT_BINARY_DIR}" --emit-schedules "${SCHEDULES}"
  # The next build then asks for the flags again.
  COMMAND "${CMAKE_COMMAND}" -E touch "${PROJECT_BINARY_DIR}/CMakeCache.txt"
  VERBATIM USES_TERMINAL)

if(EXISTS "${SCHEDULES}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${SCHEDULES}")
  execute_process(
    COMMAND "${GCNSCHED}" flags "${SCHEDULES}" --compiler "${CMAKE_CXX_COMPILER}" --remarks
    OUTPUT_VARIABLE flags OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  target_compile_options(gemm PRIVATE "SHELL:${flags}")
endif()
