#pragma once
#pragma GCC system_header
#define __CUDA_FP8_H__
#include <warpwatch_emulator/float8.h>
