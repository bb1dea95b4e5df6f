// A little of everything that nvcc writes, for the parser to be fuzzed with.
#include <cuda_fp16.h>
#include <mma.h>

#include <cassert>
#include <cstdio>

struct __attribute__((packed)) Packed { char tag; int* pointer; };
__device__ int table[4] = {1, -2, 3}, *second = &table[1];
__device__ Packed packed = {7, &table[2]};
__constant__ double scale = -0.5;
__device__ int twice(int x) { return 2 * x; }
__device__ int (*call)(int) = twice;
extern __shared__ __half halves[];

extern "C" __global__ void __launch_bounds__(64) sample(int* out, float4 v, cudaTextureObject_t texture) {
  __shared__ int tile[64];
  int own[4] = {out[1], out[2]};
  tile[threadIdx.x] = own[*out] + *second + *packed.pointer + call(3) + tex1Dfetch<int>(texture, 1);
  int sum = __syncthreads_count(v.x < scale) + __shfl_up_sync(~0u, tile[*out], 1) + __expf(v.y) / v.z;
  asm volatile("{ .reg.pred p; again: setp.lt.s32 p|_, %0, (1 << 4) - 2 * 3; @!p bra again; }" ::"r"(sum));
  asm volatile("cp.async.ca.shared.global [%0+-4], [%1], 4, 2; mbarrier.arrive.shared.b64 _, [%0];" ::"r"(sum), "l"(out));
  nvcuda::wmma::fragment<nvcuda::wmma::matrix_a, 16, 16, 16, __half, nvcuda::wmma::row_major> a;
  nvcuda::wmma::load_matrix_sync(a, halves, 16);
  assert(atomicCAS(out, sum, int(a.x[0] + __half(v.w))));
  printf("%d\n", sum);
}
