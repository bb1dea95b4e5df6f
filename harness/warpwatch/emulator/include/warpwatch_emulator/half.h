#pragma once
#include "float16.h"

WARPWATCH_FLOAT16(__half, __half2, half, round_to_half, warpwatch_emulator::half_values[__x])
typedef __half half;
typedef __half2 half2;
