#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T> __global__ void convert(const float* in, T* out) { out[blockIdx.x] = in[blockIdx.x]; }
extern "C" void to_half(const float* in, half* out, int count) { convert<<<count, 1>>>(in, out); }
extern "C" void to_bfloat16(const float* in, nv_bfloat16* out, int count) { convert<<<count, 1>>>(in, out); }

__global__ void chain(const half* a, const half* b, half* out) {
  int i = blockIdx.x;
  out[i] = (a[i] * b[i] + a[i]) / b[i] - a[i];
}
extern "C" void half_chain(const half* a, const half* b, half* out, int count) { chain<<<count, 1>>>(a, b, out); }

__global__ void sign_in(int* log) { log[1 + atomicAdd(log, 1)] = blockIdx.x * blockDim.x + threadIdx.x; }
extern "C" void record_order(int* log) { sign_in<<<6, 100>>>(log); }

// Exported inline functions, and their statics, are what two builds in one process would share.
inline int& launches() { static int count; return count; }
template <class T> __global__ void identify(T* out) { *out = warpSize * 1000 + ++launches(); }
extern "C" int identity() {
  int out;
  identify<<<1, 1>>>(&out);
  return out;
}
