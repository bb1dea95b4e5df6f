#pragma once
#pragma GCC system_header
#define __CUDA_FP16_H__
#include <warpwatch_emulator/half.h>
