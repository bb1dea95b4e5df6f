#pragma once
#pragma GCC system_header
#define CUBLAS_API_H_
#define CUBLAS_V2_H_
#define WARPWATCH_BLAS(name) cublas##name
#define WARPWATCH_BLAS_CONSTANT(name) CUBLAS_##name
#include <warpwatch_emulator/blas.h>
