// 1 atomics: the weights' gradient is added to global memory after every row
// 2 barriers: the two sums go down a tree in shared memory
// 3 fp64: the row's scale is worked out in doubles
// 4 traffic: the row is loaded again for the second pass
// 5 local-memory: the weights' gradient is flushed by a loop that is not unrolled
// 6 occupancy: a quarter of the blocks, each with four times the rows
#include "edit.h"
constexpr int ROWS = 7680, COLUMNS = 2048, T = 256, EACH = COLUMNS / T, BLOCKS = E == 6 ? 192 : 768;

__device__ float tree_sum(float v) {
  __shared__ float tree[T];
  __syncthreads();
  tree[threadIdx.x] = v;
  __syncthreads();
  for (int d = T / 2; d; d /= 2) {
    if (threadIdx.x < d) tree[threadIdx.x] += tree[threadIdx.x + d];
    __syncthreads();
  }
  return tree[0];
}

__global__ void rms_backward(const float* __restrict__ in, const float* __restrict__ up, const float* __restrict__ weights, float* __restrict__ dx, float* dw, int rows) {
  int t = threadIdx.x;
  float w[EACH], total[EACH] = {};
  for (int j = 0; j < EACH; ++j) w[j] = weights[j * T + t];
  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    float x[EACH], g[EACH], squares = 0, dot = 0;
    int first = row * COLUMNS + t;
    for (int j = 0; j < EACH; ++j) x[j] = in[first + j * T], g[j] = up[first + j * T];
    for (int j = 0; j < EACH; ++j) squares += x[j] * x[j], dot += x[j] * g[j] * w[j];
    squares = E == 2 ? tree_sum(squares) : block_sum(squares), dot = E == 2 ? tree_sum(dot) : block_sum(dot);
    float scale = E == 3 ? float(1.0 / sqrt(squares / double(COLUMNS) + 1e-5)) : rsqrtf(squares / COLUMNS + 1e-5f), pull = dot * scale * scale / COLUMNS;
#pragma unroll
    for (int j = 0; j < EACH; ++j) {
      float p = E == 4 ? __ldcg(in + first + j * T) : x[j], q = E == 4 ? __ldcg(up + first + j * T) : g[j];
      dx[first + j * T] = scale * (q * w[j] - p * pull);
      if (E == 1) atomicAdd(dw + j * T + t, p * q * scale / ROWS);
      else total[j] += p * q * scale;
    }
  }
  if (E == 1) return;
#pragma unroll(E == 5 ? 1 : EACH)
  for (int j = 0; j < EACH; ++j) atomicAdd(dw + j * T + t, total[j] / ROWS);
}

RUN {
  float* dw = y + ROWS * COLUMNS;
  cudaMemsetAsync(dw, 0, COLUMNS * sizeof(float), stream);
  rms_backward<<<BLOCKS, T, 0, stream>>>(a, b, b + ROWS * COLUMNS, y, dw, ROWS);
  return cudaGetLastError();
}
