// 1 bank-conflicts: an equation's three numbers lie together, padded to four
// 2 barriers: one buffer and two barriers a stage, not two buffers and one
// 3 instructions: three exact divisions in place of one fast reciprocal
// 4 fp64: the pivot is worked out in double
// 5 divergence: the first and last equations of a stage take branches of their own
// 6 coalescing: the equations are read and written in reverse order
#include "edit.h"
constexpr int SYSTEMS = 16384, M = 256;

__global__ void solve(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int m) {
  __shared__ float buffer[2][(E == 1 ? 4 : 3) * M];
  auto at = [](int i, int k) { return E == 1 ? 4 * i + k : k * M + i; };
  int t = threadIdx.x, i = blockIdx.x * m + (E == 6 ? m - 1 - t : t), n = gridDim.x * m, side = 0;
  float lo = t ? -0.45f * a[(E == 6 ? n : 0) + i] : 0, hi = t < m - 1 ? -0.45f * a[(E == 6 ? 0 : n) + i] : 0, d = b[i] + 1;
  for (int s = 1; s < m; s *= 2) {
    float* e = buffer[E == 2 ? 0 : side ^= 1];
    e[at(t, 0)] = lo, e[at(t, 1)] = hi, e[at(t, 2)] = d;
    __syncthreads();
    int p = max(t - s, 0), q = min(t + s, m - 1);
    DoubleIn<4> pivot = 1;
    float l = 0, h = 0;
    if (E != 5 || t >= s) pivot -= DoubleIn<4>(lo) * e[at(p, 1)], l = -lo * e[at(p, 0)], d -= lo * e[at(p, 2)];
    if (E != 5 || t + s < m) pivot -= DoubleIn<4>(hi) * e[at(q, 0)], h = -hi * e[at(q, 1)], d -= hi * e[at(q, 2)];
    float r = __fdividef(1, pivot);
    if (E == 3) lo = l / pivot, hi = h / pivot, d /= pivot;
    else lo = l * r, hi = h * r, d *= r;
    if (E == 2) __syncthreads();
  }
  y[i] = d;
}

RUN {
  solve<<<SYSTEMS, M, 0, stream>>>(a, b, y, M);
  return cudaGetLastError();
}
