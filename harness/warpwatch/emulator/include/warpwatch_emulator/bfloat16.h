#pragma once
#include "half.h"

WARPWATCH_FLOAT16(__nv_bfloat16, __nv_bfloat162, bfloat16, round_to_bfloat16, __uint_as_float(unsigned(__x) << 16))
typedef __nv_bfloat16 nv_bfloat16, __hip_bfloat16, hip_bfloat16;
typedef __nv_bfloat162 nv_bfloat162, __hip_bfloat162;
typedef __nv_bfloat16_raw __hip_bfloat16_raw;
typedef __nv_bfloat162_raw __hip_bfloat162_raw;
#define __CUDA_BF16_TYPES_EXIST__
