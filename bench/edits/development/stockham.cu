// 1 bank-conflicts: the buffers are not padded
// 2 instructions: sincospif in place of the fast sine and cosine
// 3 fp64: the twiddles' angle is worked out in doubles
// 4 barriers: one buffer and two barriers a stage, not two buffers and one
// 5 coalescing: each thread loads four neighbouring points, through shared memory
// 6 occupancy: 30 KB of unused shared memory
#include "edit.h"
constexpr int SIGNALS = 6144, N = 1024, T = N / 4;
__device__ float2 operator+(float2 p, float2 q) { return {p.x + q.x, p.y + q.y}; }
__device__ float2 operator-(float2 p, float2 q) { return {p.x - q.x, p.y - q.y}; }
__device__ float2 operator*(float2 p, float2 q) { return {p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x}; }

__global__ void stockham(const float2* __restrict__ a, float2* __restrict__ y) {
  __shared__ float2 buffers[E == 4 ? 1 : 2][N + N / 16];
  int t = threadIdx.x, first = blockIdx.x * N;
  auto place = [](int i) { return E == 1 ? i : i + i / 16; };
  float2 v[4];
  if (E == 5) {
    for (int j = 0; j < 4; ++j) buffers[E == 5][place(4 * t + j)] = a[first + 4 * t + j];
    __syncthreads();
  }
  for (int j = 0; j < 4; ++j) v[j] = (E == 5 ? buffers[E == 5][place(j * T + t)] : a[first + j * T + t]) - make_float2(0.5f, 0.5f);
#pragma unroll
  for (int stage = 0; stage < 5; ++stage) {
    int span = 1 << 2 * stage, k = t & (span - 1);
    if (stage) {
      float2 w;
      if (E == 2) sincospif(-0.5f * k / span, &w.y, &w.x);
      else __sincosf(DoubleIn<3>(-1.5707963267948966) * k / span, &w.y, &w.x);
      v[1] = v[1] * w, v[2] = v[2] * (w * w), v[3] = v[3] * (w * w * w);
    }
    float2 p = v[0] + v[2], q = v[0] - v[2], r = v[1] + v[3], d = v[1] - v[3], s = {d.y, -d.x};
    v[0] = p + r, v[1] = q + s, v[2] = p - r, v[3] = q - s;
    if (stage == 4) break;
    float2* buffer = buffers[E == 4 ? 0 : stage % 2];
    for (int j = 0; j < 4; ++j) buffer[place((t - k) * 4 + k + j * span)] = v[j];
    __syncthreads();
    for (int j = 0; j < 4; ++j) v[j] = buffer[place(j * T + t)];
    if (E == 4) __syncthreads();
  }
  for (int j = 0; j < 4; ++j) y[first + j * T + t] = {v[j].x / 32, v[j].y / 32};
}

RUN {
  stockham<<<SIGNALS, T, E == 6 ? 30 << 10 : 0, stream>>>((const float2*)a, (float2*)y);
  return cudaGetLastError();
}
