// 1 local-memory: the loop over the states is not unrolled
// 2 instructions: expf in place of the fast power of two
// 3 latency: the next step's input is not loaded ahead
// 4 barriers: the shared coefficients are staged for each step, not for 32 at once
// 5 bank-conflicts: the coefficients are staged state by state, with the step as the fastest index
// 6 occupancy: blocks of 512 threads, not 128
#include "edit.h"
constexpr int BATCH = 32, STEPS = 128, CHANNELS = 2048, S = 16, T = E == 6 ? 512 : 128, CHUNK = E == 4 ? 1 : 32;

__global__ void selective_scan(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int steps) {
  __shared__ __align__(16) float staged[CHUNK * 2 * S];
  int t = threadIdx.x, c = blockIdx.x * T + t, i = blockIdx.y * steps * CHANNELS + c;
  const float *deltas = b, *shared = b + BATCH * STEPS * CHANNELS, *rates = a + (BATCH * STEPS + 1) * CHANNELS;
  auto place = [](int step, int k) { return E == 5 ? k * CHUNK + step : step * 2 * S + k; };
  float state[S] = {}, rate[S], next_x = a[i], next_delta = deltas[i];
  for (int k = 0; k < S; ++k) rate[k] = (E == 2 ? -1.f : -1.442695f) * (0.1f + rates[k * CHANNELS + c]);
  for (int start = 0; start < steps; start += CHUNK) {
    __syncthreads();
    for (int j = t; j < CHUNK * 2 * S; j += T) staged[place(j / (2 * S), j % (2 * S))] = shared[(blockIdx.y * steps + start) * 2 * S + j];
    __syncthreads();
#pragma unroll 1
    for (int step = 0; step < CHUNK; ++step, i += CHANNELS) {
      float x = E == 3 ? a[i] : next_x, delta = E == 3 ? deltas[i] : next_delta, out = 0;
      if (E != 3) next_x = a[i + CHANNELS], next_delta = deltas[i + CHANNELS];
#pragma unroll(E == 1 ? 1 : S)
      for (int k = 0; k < S; ++k) {
        float decay = delta * rate[k];
        if (E == 2) decay = expf(decay);
        else asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(decay));
        state[k] = decay * state[k] + delta * x * staged[place(step, k)];
        out += state[k] * staged[place(step, S + k)];
      }
      y[i] = out;
    }
  }
}

RUN {
  selective_scan<<<dim3(CHANNELS / T, BATCH), T, 0, stream>>>(a, b, y, STEPS);
  return cudaGetLastError();
}
