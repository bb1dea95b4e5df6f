// 1 atomics: the charges go straight to the global grid, with no tile
// 2 bank-conflicts: the tile's rows are 32 words long
// 3 barriers: a barrier after each particle
// 4 coalescing: the tile is flushed column by column
// 5 local-memory: the weights are indexed in a loop that is not unrolled
// 6 divergence: the particles of each sign of charge are deposited by a branch of their own
#include "edit.h"
constexpr int TILES = 32, SIDE = 16, SPAN = SIDE + 1, PITCH = E == 2 ? 32 : SPAN, GRID = TILES * SIDE + 1, EACH = 4096, T = 256;

// The particles are sorted by tile, and each spreads its charge over the four corners of its cell.
__global__ void deposit(const float2* __restrict__ places, const float* __restrict__ charges, float* grid, int each) {
  __shared__ float tile[SPAN * PITCH];
  int t = threadIdx.x, first = (blockIdx.y * TILES + blockIdx.x) * each;
  float* corner = grid + blockIdx.y * SIDE * GRID + blockIdx.x * SIDE;
  if (E != 1) {
    for (int i = t; i < SPAN * PITCH; i += T) tile[i] = 0;
    __syncthreads();
  }
  for (int i = t; i < each; i += T) {
    float2 p = places[first + i];
    float charge = charges[first + i] - 0.25f, u = p.x * SIDE, v = p.y * SIDE;
    int x = min(int(u), SIDE - 1), r = min(int(v), SIDE - 1);
    float across[2] = {1 - (u - x), u - x}, down[2] = {1 - (v - r), v - r};
    auto spread = [&](float q, int flip) {
#pragma unroll(E == 5 ? 1 : 4)
      for (int j = 0; j < 4; ++j) {
        int k = j ^ flip;
        float share = q * down[k / 2] * across[k % 2];
        if (E == 1) atomicAdd(corner + (r + k / 2) * GRID + x + k % 2, share);
        else atomicAdd(tile + (r + k / 2) * PITCH + x + k % 2, share);
      }
    };
    if (E == 6 && charge < 0) spread(charge, 3);
    else spread(charge, 0);
    if (E == 3) __syncthreads();
  }
  if (E == 1) return;
  __syncthreads();
  for (int i = t; i < SPAN * SPAN; i += T) {
    int r = E == 4 ? i % SPAN : i / SPAN, x = E == 4 ? i / SPAN : i % SPAN;
    atomicAdd(corner + r * GRID + x, tile[r * PITCH + x]);
  }
}

RUN {
  cudaMemsetAsync(y, 0, GRID * GRID * sizeof(float), stream);
  deposit<<<dim3(TILES, TILES), T, 0, stream>>>((const float2*)a, b, y, EACH);
  return cudaGetLastError();
}
