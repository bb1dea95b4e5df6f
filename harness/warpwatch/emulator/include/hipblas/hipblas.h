#pragma once
#pragma GCC system_header
#define WARPWATCH_BLAS(name) hipblas##name
#define WARPWATCH_BLAS_CONSTANT(name) HIPBLAS_##name
#include <warpwatch_emulator/blas.h>

typedef __half hipblasHalf;
typedef hipDataType hipblasDatatype_t;
constexpr hipDataType HIPBLAS_R_16F = HIP_R_16F, HIPBLAS_R_16B = HIP_R_16BF, HIPBLAS_R_32F = HIP_R_32F,
                      HIPBLAS_R_64F = HIP_R_64F;
