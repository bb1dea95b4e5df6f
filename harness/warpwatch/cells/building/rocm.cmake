# CMake reads no variable for HIP's architecture, and refuses hipcc: it wants the Clang behind it.
if(NOT "$ENV{WARPWATCH_TOOLCHAIN_FILE}" STREQUAL "")
  include("$ENV{WARPWATCH_TOOLCHAIN_FILE}")
endif()

foreach(variable CMAKE_HIP_ARCHITECTURES GPU_TARGETS AMDGPU_TARGETS)
  set(${variable} "$ENV{WARPWATCH_ARCH}" CACHE STRING "The cell's architecture")
endforeach()

if(NOT CMAKE_HIP_COMPILER AND "$ENV{HIPCXX}" STREQUAL "")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env HIPCC_VERBOSE=1 "$ENV{WARPWATCH_HIPCC}" --version --offload-arch=gfx906
    OUTPUT_VARIABLE warpwatch_hipcc_said ERROR_QUIET)
  if(warpwatch_hipcc_said MATCHES "hipcc-cmd: *\"?([^ \"]+)")
    set(CMAKE_HIP_COMPILER "${CMAKE_MATCH_1}" CACHE FILEPATH "The Clang behind the cell's hipcc")
  endif()
endif()
