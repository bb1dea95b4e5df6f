// 1 bank-conflicts: the keys are not padded
// 2 latency: the loop that loads the tiles is not unrolled
// 3 barriers: a barrier in the inner loop
// 4 coalescing: neighbouring lanes store different rows
// 5 traffic: each block takes 16 queries, not 64, and so loads the keys four times as often
// 6 instructions: each product is scaled by a division, in place of each sum
#include "edit.h"
constexpr int HEADS = 2048, S = 64, D = 32, T = 128, QUERIES = E == 5 ? 16 : 64, EACH = QUERIES * S / T;

__global__ void scores(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, float root) {
  __shared__ __align__(16) float queries[QUERIES][D], keys[S][D + (E == 1 ? 0 : 1)];
  int t = threadIdx.x, head = blockIdx.x, top = blockIdx.y * QUERIES;
#pragma unroll(E == 2 ? 1 : 16)
  for (int j = 0; j < S * D / T; ++j) {
    int i = j * T + t;
    keys[i / D][i % D] = b[head * S * D + i];
    if (j < QUERIES * D / T) queries[i / D][i % D] = a[(head * S + top) * D + i];
  }
  __syncthreads();
  float sum[EACH] = {};
  int key = t % S, row = t / S * EACH;
#pragma unroll(E == 6 ? 1 : 4)
  for (int d = 0; d < D; ++d) {
#pragma unroll
    for (int j = 0; j < EACH; ++j) sum[j] += E == 6 ? queries[row + j][d] * keys[key][d] / root : queries[row + j][d] * keys[key][d];
    if (E == 3) __syncthreads();
  }
  for (int j = 0; j < EACH; ++j) {
    int query = top + row + j;
    y[head * S * S + (E == 4 ? key * S + query : query * S + key)] = E == 6 ? sum[j] : sum[j] * (1 / root);
  }
}

RUN {
  scores<<<dim3(HEADS, S / QUERIES), T, 0, stream>>>(E == 4 ? b : a, E == 4 ? a : b, y, 5.656854f);
  return cudaGetLastError();
}
