#pragma once
#pragma GCC system_header
#define __CUDA_BF16_H__
#include <warpwatch_emulator/bfloat16.h>
