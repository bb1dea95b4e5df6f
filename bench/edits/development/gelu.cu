// 1 latency: one element a thread, not a vector of four
// 2 fp64: the tanh of a double
// 3 instructions: a power in place of the cube
// 4 traffic: the bias is added by a kernel of its own
// 5 divergence: small and large inputs call different copies of the function
// 6 coalescing: each thread takes eight vectors in a row
#include "edit.h"
constexpr int N = 1 << 24, COLUMNS = 4096, T = 256, WIDTH = E == 1 ? 1 : 4, EACH = E == 6 ? 8 : 1;
struct alignas(4 * WIDTH) Vector { float x[WIDTH]; };

__device__ float curve(float x, float three) {
  float inner = 0.79788456f * (x + 0.044715f * (E == 3 ? powf(x, three) : x * x * x));
  return 0.5f * x * (1 + (E == 2 ? float(tanh(double(inner))) : tanhf(inner)));
}
template <int> __device__ __noinline__ float copy_of_curve(float x) { return curve(x, 3); }

__global__ void gelu(const Vector* a, const Vector* b, Vector* y, float three) {
  for (int j = 0; j < EACH; ++j) {
    int i = (blockIdx.x * T + threadIdx.x) * EACH + j;
    Vector v = a[i], bias = E == 4 ? Vector{} : b[i % (COLUMNS / WIDTH)];
    for (int k = 0; k < WIDTH; ++k) {
      float x = v.x[k] + bias.x[k];
      v.x[k] = E != 5 ? curve(x, three) : x < 0.7f ? copy_of_curve<0>(x) : x < 1.3f ? copy_of_curve<1>(x) : copy_of_curve<2>(x);
    }
    y[i] = v;
  }
}

__global__ void add_bias(const Vector* a, const Vector* b, Vector* y) {
  int i = blockIdx.x * T + threadIdx.x;
  Vector v = a[i], bias = b[i % (COLUMNS / WIDTH)];
  for (int k = 0; k < WIDTH; ++k) v.x[k] += bias.x[k];
  y[i] = v;
}

RUN {
  if (E == 4) add_bias<<<N / WIDTH / T, T, 0, stream>>>((const Vector*)a, (const Vector*)b, (Vector*)y);
  gelu<<<N / WIDTH / EACH / T, T, 0, stream>>>((const Vector*)(E == 4 ? y : a), (const Vector*)b, (Vector*)y, 3);
  return cudaGetLastError();
}
