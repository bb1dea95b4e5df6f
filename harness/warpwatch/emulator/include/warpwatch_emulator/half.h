#pragma once
#include "float16.h"

WARPWATCH_FLOAT16(__half, __half2, half, round_to_half, warpwatch_emulator::half_values[__x])
typedef __half half;
typedef __half2 half2;

#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3C00)
#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7FFF)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define __CUDA_FP16_TYPES_EXIST__
