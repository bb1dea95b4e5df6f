// 1 traffic: a second kernel applies the weights
// 2 local-memory: launch bounds leave too few registers, so the row spills
// 3 atomics: every thread adds its part to a sum in shared memory
// 4 instructions: a power in place of the square
// 5 occupancy: 100 KB of unused shared memory
// 6 barriers: the sums are trees in shared memory
#include "edit.h"
constexpr int ROWS = 2048, COLUMNS = 8192, T = 256, EACH = COLUMNS / T;

__device__ float total(float v) {
  if (E != 3 && E != 6) return block_sum(v);
  __shared__ float part[T];
  __syncthreads();
  part[threadIdx.x] = E == 3 ? 0 : v;
  __syncthreads();
  if (E == 3) atomicAdd(part, v);
  else
    for (int d = T / 2; d; d /= 2) {
      if (threadIdx.x < d) part[threadIdx.x] += part[threadIdx.x + d];
      __syncthreads();
    }
  __syncthreads();
  return part[0];
}

__global__ void __launch_bounds__(T, E == 2 ? 8 : 4) layer_norm(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, float two) {
  int first = blockIdx.x * COLUMNS + threadIdx.x;
  float x[EACH], sum = 0, squares = 0;
  for (int j = 0; j < EACH; ++j) sum += x[j] = a[first + j * T];
  float mean = total(sum) / COLUMNS;
#pragma unroll
  for (int j = 0; j < EACH; ++j) squares += E == 4 ? powf(fabsf(x[j] - mean), two) : (x[j] - mean) * (x[j] - mean);
  float scale = rsqrtf(total(squares) / COLUMNS + 1e-5f);
  for (int j = 0; j < EACH; ++j) y[first + j * T] = (x[j] - mean) * scale * (E == 1 ? 1 : b[threadIdx.x + j * T]);
}

__global__ void weigh(const float4* __restrict__ b, float4* y) {
  int i = blockIdx.x * T + threadIdx.x;
  float4 v = y[i], w = b[i % (COLUMNS / 4)];
  y[i] = make_float4(v.x * w.x, v.y * w.y, v.z * w.z, v.w * w.w);
}

RUN {
  int unused = E == 5 ? 100 << 10 : 0;
  if (unused) cudaFuncSetAttribute(layer_norm, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  layer_norm<<<ROWS, T, unused, stream>>>(a, b, y, 2);
  if (E == 1) weigh<<<ROWS * COLUMNS / 4 / T, T, 0, stream>>>((const float4*)b, (float4*)y);
  return cudaGetLastError();
}
