// The quintic that matches f, f′ and f″ at both ends of a row of width s:
//
//   A = f₁ − f₀ − f₀′s − f₀″s²/2      B = (f₁′ − f₀′ − f₀″s)s      C = (f₁″ − f₀″)s²
//   a = f₀, f₀′, f₀″/2, (10A − 4B + C/2)/s³, (−15A + 7B − C)/s⁴, (6A − 3B + C/2)/s⁵
//
// samples is [rows + 1, channels, 3] and the table [rows, channels, 6]. A, B and C are small differences of large
// numbers, so they are taken in double even for a float table.
#pragma once

#include "tabulate/table.h"

namespace kernels::tabulate {

template <class T>
__global__ void build_table(const double* samples, T* coefficients, int64_t rows, int64_t channels, int fine_rows,
                            double fine_stride, double coarse_stride) {
  const int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= rows * channels) return;
  const double s = index / channels < fine_rows ? fine_stride : coarse_stride;
  const double *left = samples + index * 3, *right = left + channels * 3;
  const double a = right[0] - left[0] - left[1] * s - left[2] * s * s / 2;
  const double b = (right[1] - left[1] - left[2] * s) * s;
  const double c = (right[2] - left[2]) * s * s;
  T* row = coefficients + index * kCoefficients;
  row[0] = T(left[0]);
  row[1] = T(left[1]);
  row[2] = T(left[2] / 2);
  row[3] = T((10 * a - 4 * b + c / 2) / (s * s * s));
  row[4] = T((-15 * a + 7 * b - c) / (s * s * s * s));
  row[5] = T((6 * a - 3 * b + c / 2) / (s * s * s * s * s));
}

}  // namespace kernels::tabulate
