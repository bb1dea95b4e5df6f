// One kernel with every kind of instruction that the reader of machine code names. It is never run.
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#include <cuda_pipeline.h>
#include <mma.h>
using namespace nvcuda::wmma;
__constant__ float table[256];
__device__ __noinline__ float f(float x) { return x * x + sinf(x); }
extern "C" __global__ void k(float* a, double* d, int* i, half2* h, long long* l, cudaTextureObject_t t, float** g,
                             int n) {
  __shared__ __align__(32) float s[1024];
  __shared__ int c[64];
  __shared__ __align__(32) half hs[512];
  int x = threadIdx.x;
  float loc[64];
  for (int j = 0; j < n; ++j)
    loc[j] = a[j * x] / a[x] + sqrtf(a[j]) + expf(a[j + 1]) + table[i[j]] + fmaxf(a[j], a[j + 5]);
  s[x] = loc[i[x]] + tex1Dfetch<float>(t, x) + tex2D<float>(t, a[1], a[2]);
  hs[x] = h[x].x;
  __pipeline_memcpy_async(s + 4 * x, a + 4 * x, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  float* p = n > 3 ? s : g[x];
  p[x] = p[x + n] + floorf(p[2]);
  atomicAdd(p + x, 1.f);
  atomicAdd(s + i[x], 2.f);
  atomicAdd(c + i[x], 1);
  atomicMax(c + i[x + 1], n);
  atomicAdd(i, 1);
  i[5] = atomicCAS(i + x, n, 3) + atomicExch(i + x + 4, 3);
  atomicAdd(a + x, 1.f);
  __threadfence();
  d[x] = fmax(d[x] / d[n] + sqrt(d[x + 1]) + a[x] * d[3] + l[x], d[9]) * d[11];
  l[x] = l[x] % l[n] + (long long)d[x] + __popc(i[x]) + __clz(i[n]) + __brev(i[3]) + i[x] / n + (int)a[x] +
         __dp4a(i[1], i[2], i[x]) + __byte_perm(i[x], i[n], i[3]) + abs(i[7]) + min(i[8], i[9]);
  h[x] = __hfma2(h[x], h[n], h[3]) * h[4] + __floats2half2_rn(a[x], i[x]);
  a[x] = f(__shfl_xor_sync(~0u, a[x], 1)) + __ballot_sync(~0u, i[x]) + __match_any_sync(~0u, i[n + x]) +
         ((float4*)s)[x].w * ((float4*)s)[x].x + ((float4*)s)[x].y + ((float2*)s)[x + n].y * ((float2*)s)[x + n].x +
         ((char*)s)[n];
  fragment<matrix_a, 16, 16, 16, half, row_major> A;
  fragment<matrix_b, 16, 16, 16, half, col_major> B;
  fragment<accumulator, 16, 16, 16, float> C;
  fill_fragment(C, 0);
  load_matrix_sync(A, hs, 16);
  load_matrix_sync(B, (half*)h, 16);
  mma_sync(C, A, B, C);
  store_matrix_sync(a, C, 16, mem_row_major);
  fragment<matrix_a, 16, 16, 16, signed char, row_major> A2;
  fragment<matrix_b, 16, 16, 16, signed char, col_major> B2;
  fragment<accumulator, 16, 16, 16, int> C2;
  fill_fragment(C2, 0);
  load_matrix_sync(A2, (signed char*)hs, 16);
  load_matrix_sync(B2, (signed char*)h, 16);
  mma_sync(C2, A2, B2, C2);
  store_matrix_sync(i, C2, 16, mem_row_major);
#if __CUDA_ARCH__ >= 800
  i[x] = __reduce_add_sync(~0u, i[x]);
  fragment<matrix_a, 8, 8, 4, double, row_major> A3;
  fragment<matrix_b, 8, 8, 4, double, col_major> B3;
  fragment<accumulator, 8, 8, 4, double> C3;
  fill_fragment(C3, 0);
  load_matrix_sync(A3, d, 8);
  load_matrix_sync(B3, d, 8);
  mma_sync(C3, A3, B3, C3);
  store_matrix_sync(d, C3, 8, mem_row_major);
#endif
}
