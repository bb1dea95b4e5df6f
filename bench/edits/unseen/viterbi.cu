// 1 bank-conflicts: the transitions stay in shared memory, a row of 32 for each state, not in registers
// 2 local-memory: the loop over the previous states is unrolled by 8, not whole
// 3 barriers: the block waits at each step, not the warp
// 4 latency: the next emission is not fetched ahead
// 5 instructions: the exact logarithm in place of the fast one
// 6 traffic: every step's scores are stored, not only the last
#include "edit.h"
constexpr int SEQUENCES = 4096, STEPS = 96, S = 32, WARPS = 4;
__device__ float history[E == 6 ? SEQUENCES * STEPS * S : 1];

__global__ void decode(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int steps) {
  __shared__ __align__(16) float scores[WARPS][2][S];
  __shared__ float table[S * S];
  int s = threadIdx.x, w = threadIdx.y, sequence = blockIdx.x * WARPS + w, first = sequence * steps * S + s;
  float into[S], score = 0, ahead = a[first];
  if (E == 1) {
    for (int i = w * S + s; i < S * S; i += WARPS * S) table[i] = b[i];
    __syncthreads();
  } else for (int p = 0; p < S; ++p) into[p] = b[s * S + p];
#pragma unroll 1
  for (int t = 0; t < steps; ++t) {
    float emission = E == 4 ? a[first + t * S] : ahead, best = -1e30f;
    if (E != 4 && t + 1 < steps) ahead = a[first + (t + 1) * S];
    scores[w][t & 1][s] = score;
    E == 3 ? __syncthreads() : __syncwarp();
#pragma unroll(E == 2 ? 8 : S)
    for (int p = 0; p < S; ++p) best = fmaxf(best, scores[w][t & 1][p] + (E == 1 ? table[s * S + p] : into[p]));
    score = best + (E == 5 ? logf(emission + 0.5f) : __logf(emission + 0.5f));
    if (E == 6) history[first + t * S] = score;
  }
  y[sequence * S + s] = score;
}

RUN {
  decode<<<SEQUENCES / WARPS, dim3(S, WARPS), 0, stream>>>(a, b, y, STEPS);
  return cudaGetLastError();
}
