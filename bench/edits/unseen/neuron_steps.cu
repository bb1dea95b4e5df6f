// 1 divergence: a spike is a branch that works out its own adaptation
// 2 fp64: the time step is a double
// 3 latency: the input is loaded step by step, not eight steps ahead
// 4 atomics: each spike is counted in a global total for its step
// 5 barriers: the block counts its spikes at every step
// 6 traffic: the state is written back after every step
#include "edit.h"
constexpr int N = 1 << 18, STEPS = 64, T = 256, U = E == 3 ? 1 : 8;
__device__ unsigned totals[STEPS * 64];
__device__ float state[2 * N];

// Adaptive integrate-and-fire neurons. The rounding is spelt out, since a spike turns on the last bit.
__global__ void simulate(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int steps, DoubleIn<2> dt) {
  int i = blockIdx.x * T + threadIdx.x, seen = 0;
  float v = b[i], adapt = 0, trace = 0;
#pragma unroll 1
  for (int s = 0; s < steps; s += U) {
    float input[U];
    for (int j = 0; j < U; ++j) input[j] = a[(s + j) * N + i];
#pragma unroll
    for (int j = 0; j < U; ++j) {
      float drive = __fsub_rn(__fmaf_rn(input[j], 3, -v), adapt);
      v = __fadd_rn(v, float(drive * dt)), adapt = __fmul_rn(adapt, 0.9f), trace *= 1 - dt * 0.125f;
      bool spike = v > 1;
      if (E == 1) {
        if (spike) adapt = __fadd_rn(adapt, __fdiv_rn(0.25f, v)), v = 0, trace += 1;
      } else {
        float jump = __fdiv_rn(0.25f, fmaxf(v, 1));
        adapt = __fadd_rn(adapt, spike ? jump : 0), v = spike ? 0 : v, trace += spike;
      }
      if (E == 4 && spike) atomicAdd(totals + (s + j) * 64 + blockIdx.x % 64, 1);
      if (E == 5) seen += __syncthreads_count(spike);
      if (E == 6) ((volatile float*)state)[i] = v, ((volatile float*)state)[N + i] = adapt;
    }
  }
  if (E == 5 && threadIdx.x == 0) totals[blockIdx.x] = seen;
  y[i] = trace + 1, y[N + i] = adapt + 1;
}

RUN {
  simulate<<<N / T, T, 0, stream>>>(a, b, y, STEPS, 0.25f);
  return cudaGetLastError();
}
