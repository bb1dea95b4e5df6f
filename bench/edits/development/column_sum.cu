// 1 atomics: each thread sums 4 rows, not 64, before it adds to the result
// 2 occupancy: each thread sums a whole column
// 3 latency: the loop is not unrolled
// 4 coalescing: neighbouring threads take different rows
// 5 traffic: the squares are summed by a second launch
// 6 instructions: a division for each element
#include "edit.h"
constexpr int N = 4096, T = 128, EACH = E == 1 ? 4 : E == 2 ? N : 64, PARTS = N / EACH;

__global__ void column_sum(const float* __restrict__ a, float* y, float n, int pass) {
  int i = blockIdx.x * T + threadIdx.x, column = E == 4 ? i / PARTS : i % N, part = E == 4 ? i % PARTS : i / N;
  float sum = 0, squares = 0, share = 1 / n;
#pragma unroll(E == 3 ? 1 : 16)
  for (int j = 0; j < EACH; ++j) {
    float x = a[(part * EACH + j) * N + column];
    x = E == 6 ? x / n : x * share;
    sum += x, squares += x * x;
  }
  if (E != 5 || pass == 0) atomicAdd(y + column, sum);
  if (E != 5 || pass == 1) atomicAdd(y + N + column, squares);
}

RUN {
  cudaMemsetAsync(y, 0, 2 * N * sizeof(float), stream);
  for (int pass = 0; pass < (E == 5 ? 2 : 1); ++pass) column_sum<<<N * PARTS / T, T, 0, stream>>>(a, y, N, pass);
  return cudaGetLastError();
}
