// Everything that a .cu or .hip file has without asking, in both CUDA's and HIP's spelling.
#pragma once
#pragma GCC system_header
#ifndef __cplusplus
#error "the emulator lacks the runtime API in C. Compile this file as C++, with -x c++."
#endif
#include <warpwatch_emulator/language.h>
#include <warpwatch_emulator/rewritten.h>
#include <warpwatch_emulator/vectors.h>
#include <warpwatch_emulator/math.h>
#include <warpwatch_emulator/intrinsics.h>
#include <warpwatch_emulator/warp.h>
#include <warpwatch_emulator/warp_sync_names.h>
#include <warpwatch_emulator/atomics.h>
#include <warpwatch_emulator/api.h>
#if WARPWATCH_EMULATED_AMD
#include <warpwatch_emulator/amd_builtins.h>
#include <warpwatch_emulator/amd_matrix.h>
#endif
