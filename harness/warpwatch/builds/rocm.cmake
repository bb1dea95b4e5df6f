# CMake reads no variable for HIP's architecture, and refuses hipcc: it wants the Clang behind it.
if(NOT "$ENV{WARPWATCH_TOOLCHAIN_FILE}" STREQUAL "")
  include("$ENV{WARPWATCH_TOOLCHAIN_FILE}")
endif()

foreach(variable CMAKE_HIP_ARCHITECTURES GPU_TARGETS AMDGPU_TARGETS)
  set(${variable} "$ENV{WARPWATCH_ARCH}" CACHE STRING "The cell's architecture")
endforeach()

function(warpwatch_follow_hipcc)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env HIPCC_VERBOSE=1 "$ENV{WARPWATCH_HIPCC}"
            --version --offload-arch=gfx906 -x hip /dev/null
    OUTPUT_VARIABLE said ERROR_QUIET)
  string(REPLACE "\"" "" said "${said}")
  if(NOT said MATCHES "hipcc-cmd: *([^ ]+)")
    return()
  endif()
  set(CMAKE_HIP_COMPILER "${CMAKE_MATCH_1}" CACHE FILEPATH "The Clang behind the cell's hipcc")
  # Outside /opt/rocm, Clang finds ROCm only where hipcc tells it to look.
  string(REGEX MATCHALL "--(hip-version|hip-path|rocm-path|hip-device-lib-path)=[^ \n]+" places "${said}")
  list(REMOVE_DUPLICATES places)
  list(JOIN places " " places)
  set(ENV{HIPFLAGS} "${places} $ENV{HIPFLAGS}")

  # Debian keeps ROCm's CMake files under lib/x86_64-linux-gnu, where CMake before 3.28 does not look.
  file(GLOB packaged "/usr/lib/*-linux-gnu/cmake/hip-lang/hip-lang-config.cmake")
  if(packaged AND places MATCHES "--rocm-path=/usr( |$)")
    set(root "${CMAKE_BINARY_DIR}/CMakeFiles/rocm")
    string(REPLACE "/hip-lang/hip-lang-config.cmake" "" packages "${packaged}")
    file(WRITE "${root}/lib/cmake/hip-lang/hip-lang-config.cmake"
         "list(APPEND CMAKE_PREFIX_PATH ${packages})\ninclude(${packaged})\n"
         # -isystem /usr/include would hide the C library's headers from the C++ library's.
         "list(APPEND CMAKE_HIP_IMPLICIT_INCLUDE_DIRECTORIES /usr/include)\n")
    set(CMAKE_HIP_COMPILER_ROCM_ROOT "${root}" CACHE PATH "Leads to Debian's ROCm")
    if(said MATCHES "-isystem ([^ ]+/clang/[^ /]+/include)")
      set(HIP_CLANG_INCLUDE_PATH "${CMAKE_MATCH_1}" CACHE PATH "The headers of the Clang behind hipcc")
    endif()
  endif()
endfunction()

if(NOT CMAKE_HIP_COMPILER AND "$ENV{HIPCXX}" STREQUAL "")
  warpwatch_follow_hipcc()
endif()
