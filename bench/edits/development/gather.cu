// 1 coalescing: neighbouring threads take different bags
// 2 latency: the loop over a bag is not unrolled
// 3 traffic: the running sum is kept in the output
// 4 instructions: a 64-bit remainder bounds each index
// 5 atomics: each row is added to the output
// 6 occupancy: 48 KB of unused shared memory
#include "edit.h"
constexpr int TABLE = 1 << 17, WIDTH = 128, BAGS = 16384, EACH = 16, T = 128;

__global__ void gather(const float* a, const float* b, float* y, long long rows) {
  int i = blockIdx.x * T + threadIdx.x, bag = E == 1 ? i % BAGS : i / WIDTH, column = E == 1 ? i / BAGS : i % WIDTH;
  float sum = 0, *out = y + bag * WIDTH + column;
  if (E == 3 || E == 5) *out = 0;
#pragma unroll(E == 2 ? 1 : EACH)
  for (int j = 0; j < EACH; ++j) {
    int row = b[bag * EACH + j] * TABLE;
    row = E == 4 ? (row + (rows << 20)) % rows : row & (TABLE - 1);
    float x = a[row * WIDTH + column];
    if (E == 3) *out += x;
    if (E == 5) atomicAdd(out, x);
    sum += x;
  }
  if (E != 3 && E != 5) *out = sum;
}

RUN {
  gather<<<BAGS * WIDTH / T, T, E == 6 ? 48 << 10 : 0, stream>>>(a, b, y, TABLE);
  return cudaGetLastError();
}
