// 1 atomics: the energy is added to the total by every warp, not every block
// 2 coalescing: neighbouring threads take elements along y, not x
// 3 local-memory: the loop over the output corners is not unrolled
// 4 fp64: the energy is summed in double
// 5 atomics: neighbouring lanes do not merge their shared corners before adding
// 6 barriers: the corners are merged through shared memory, with barriers, not by shuffles
#include "edit.h"
constexpr int N = 128, LAYERS = 192, NODES = (N + 1) * (N + 1) * (LAYERS + 1), T = N;

__global__ void clear(float* y, int n) {
  for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) y[i] = 0;
}

// The product with a Helmholtz operator on trilinear bricks, without its matrix. The energy follows the nodes.
__global__ void assemble(const float* __restrict__ a, const float* __restrict__ b, float* y, int pitch) {
  __shared__ float passed[T];
  int t = threadIdx.x, i = E == 2 ? blockIdx.x : t, j = E == 2 ? t : blockIdx.x, k = blockIdx.y, lane = t % 32;
  constexpr int NEXT = E == 2 ? 2 : 1;
  auto node = [&](int c) { return ((k + c / 4) * pitch + j + c / 2 % 2) * pitch + i + c % 2; };
  float u[8], f[8], stiffness = 0.5f + b[(k * N + j) * N + i];
  DoubleIn<4> energy = 0;
#pragma unroll
  for (int c = 0; c < 8; ++c) u[c] = a[node(c)] + 1;
#pragma unroll(E == 3 ? 1 : 8)
  for (int c = 0; c < 8; ++c) {
    f[c] = stiffness * (0.6f * u[c] + 0.02f * (u[c ^ 1] + u[c ^ 2] + u[c ^ 4]) - 0.05f * (u[c ^ 3] + u[c ^ 5] + u[c ^ 6] + u[c ^ 7]));
    energy += DoubleIn<4>(f[c]) * u[c];
  }
#pragma unroll
  for (int c = 0; c < 8; ++c) {
    if (E == 5) atomicAdd(y + node(c), f[c]);
    else if (!(c & NEXT)) {
      float left;
      if (E == 6) {
        passed[t] = f[c | NEXT];
        __syncthreads();
        left = passed[max(t - 1, 0)];
        __syncthreads();
      } else left = __shfl_up_sync(~0u, f[c | NEXT], 1);
      atomicAdd(y + node(c), f[c] + (lane ? left : 0));
      if (lane == 31) atomicAdd(y + node(c | NEXT), f[c | NEXT]);
    }
  }
  energy = E == 1 ? warp_sum(energy) : block_sum(energy);
  if (E == 1 ? lane == 0 : t == 0) atomicAdd(y + NODES + k, float(energy) / (N * N));
}

RUN {
  clear<<<1056, 256, 0, stream>>>(y, NODES + LAYERS);
  assemble<<<dim3(N, LAYERS), T, 0, stream>>>(a, b, y, N + 1);
  return cudaGetLastError();
}
