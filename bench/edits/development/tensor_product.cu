// 1 bank-conflicts: the tiles are not padded
// 2 traffic: tiles of 32, not 64
// 3 coalescing: neighbouring threads load different rows
// 4 occupancy: 100 KB of unused shared memory
// 5 latency: the loop that loads the tiles is not unrolled
// 6 local-memory: the fragments are indexed in a loop that is not unrolled
#include <mma.h>

#include "edit.h"
using namespace nvcuda::wmma;
constexpr int N = 2048, R = E == 2 ? 1 : 2, TILE = 32 * R, K = 64, PITCH = K + (E == 1 ? 0 : 8), T = 128;

__global__ void tensor_product(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y) {
  __shared__ __align__(32) half left[TILE][PITCH], right[TILE][PITCH];
  int warp = threadIdx.x / 32, row = warp / 2 * 16 * R, column = warp % 2 * 16 * R, top = blockIdx.y * TILE, start = blockIdx.x * TILE;
  fragment<accumulator, 16, 16, 16, float> sum[R][R];
  for (int i = 0; i < R * R; ++i) fill_fragment(sum[i / R][i % R], 0);
  for (int k0 = 0; k0 < N; k0 += K) {
#pragma unroll(E == 5 ? 1 : 8)
    for (int j = 0; j < TILE * K / 4 / T; ++j) {
      int i = j * T + threadIdx.x, r = E == 3 ? i % TILE : i / (K / 4), c = 4 * (E == 3 ? i / TILE : i % (K / 4));
      float4 p = *(const float4*)&a[(top + r) * N + k0 + c], q = *(const float4*)&b[(start + r) * N + k0 + c];
      half2 *to_left = (half2*)&left[r][c], *to_right = (half2*)&right[r][c];
      to_left[0] = __floats2half2_rn(p.x, p.y), to_left[1] = __floats2half2_rn(p.z, p.w);
      to_right[0] = __floats2half2_rn(q.x, q.y), to_right[1] = __floats2half2_rn(q.z, q.w);
    }
    __syncthreads();
    for (int k = 0; k < K; k += 16) {
      fragment<matrix_a, 16, 16, 16, half, row_major> p;
      fragment<matrix_b, 16, 16, 16, half, col_major> q[R];
      for (int j = 0; j < R; ++j) load_matrix_sync(q[j], &right[column + 16 * j][k], PITCH);
#pragma unroll(E == 6 ? 1 : R)
      for (int i = 0; i < R; ++i) {
        load_matrix_sync(p, &left[row + 16 * i][k], PITCH);
        for (int j = 0; j < R; ++j) mma_sync(sum[i][j], p, q[j], sum[i][j]);
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < R; ++i)
    for (int j = 0; j < R; ++j) store_matrix_sync(&y[(top + row + 16 * i) * N + start + column + 16 * j], sum[i][j], N, mem_row_major);
}

RUN {
  int unused = E == 4 ? 100 << 10 : 0;
  if (unused) cudaFuncSetAttribute(tensor_product, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  tensor_product<<<dim3(N / TILE, N / TILE), T, unused, stream>>>(a, b, y);
  return cudaGetLastError();
}
