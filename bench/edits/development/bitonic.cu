// 1 barriers: the whole block waits at every step, also at those within a warp
// 2 divergence: a thread for each element, of which half do nothing
// 3 traffic: the row is sorted in the output
// 4 bank-conflicts: the elements are four words apart
// 5 instructions: a division and a remainder in place of the masks
// 6 fp64: the keys are compared as scaled doubles
#include "edit.h"
constexpr int ROWS = 4096, COLUMNS = 1024, T = COLUMNS / 2, APART = E == 4 ? 4 : 1;

__global__ void bitonic(const float* __restrict__ a, float* y, int columns, double scale) {
  __shared__ float staged[COLUMNS * APART];
  int t = threadIdx.x, first = blockIdx.x * COLUMNS;
  float* row = E == 3 ? y + first : staged;
  for (int i = t; i < COLUMNS; i += T) row[i * APART] = a[first + i];
  auto order = [&](int i, int d, int size) {
    float p = row[i * APART], q = row[(i + d) * APART];
    bool swaps = (E == 6 ? p * scale > q * scale : p > q) == !(i & size);
    row[i * APART] = swaps ? q : p;
    row[(i + d) * APART] = swaps ? p : q;
  };
  __syncthreads();
  for (int size = 2; size <= columns; size *= 2)
    for (int d = size / 2; d; d /= 2) {
      if (E == 2) {
        for (int i = t / 32 * 64 + t % 32; i < t / 32 * 64 + 64; i += 32)
          if (!(i & d)) order(i, d, size);
      } else order(E == 5 ? t / d * 2 * d + t % d : 2 * t - (t & (d - 1)), d, size);
      if (E == 1 || d > 32 || (d == 1 && size > 32)) __syncthreads();
      else __syncwarp();
    }
  if (E != 3)
    for (int i = t; i < COLUMNS; i += T) y[first + i] = row[i * APART];
}

RUN {
  bitonic<<<ROWS, T, 0, stream>>>(a, y, COLUMNS, 1.1);
  return cudaGetLastError();
}
