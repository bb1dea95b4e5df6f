#include <hip/hip_bf16.h>
#include <hip/hip_runtime.h>

#include "scenario.h"

__global__ void add(int* sum, int amount = 1, const float* unused = nullptr) { atomicAdd(sum, unused ? 0 : amount); }
__global__ void overloaded(int* out) { *out = 1; }
__global__ void overloaded(float* out) { *out = 2; }
template <class T> struct Box { T value; };
namespace outer::inner {
template <class T, bool twice = false>
static __global__ void __launch_bounds__(twice ? 64 : 128, 2) put(int* __restrict__ out, T box) { *out = box.value << twice; }
}
template <class... Numbers> __global__ void total(int* out, Numbers... numbers) { *out = (numbers + ...); }
template <class Function> __global__ void apply(Function function) { function(threadIdx.x); }
#define LAUNCH(kernel, ...) kernel<<<1, 1>>>(__VA_ARGS__)

SCENARIO(launch_syntax) {
  int* n = zeros<int>(1);
  add<<<dim3{2, 3}, dim3(4, 1, 2), 0, 0>>>(n);
  EXPECT(*n == 48);
  if (*n) add<<<8 >> 2, (3 > 2)>>>(n, 2.0, NULL); else ::add<<<1, 1>>>(n);
  EXPECT(*n == 52);
  outer::inner::put<Box<int>,
                    (2 > 1)>
      <<<1,
         1>>>(n, Box<int>{21});
  EXPECT(*n == 42);
  LAUNCH(overloaded, n);
  EXPECT(*n == 1);
  LAUNCH(total, n, 1, 2L, 'a');
  EXPECT(*n == 100);
  struct { void (*kernels[1])(int*); } table{{overloaded}};
  for (int i = 0; i < 1; ++i) (*table.kernels[i])<<<1, 1>>>(n);
  EXPECT(*n == 1);
  hipLaunchKernelGGL(HIP_KERNEL_NAME(outer::inner::put<Box<int>, false>), 1, 1, 0, 0, n, Box<int>{7});
  hipLaunchKernelGGL((add), 1, 3, 0, 0, n);
  EXPECT(*n == 10);
  apply<<<1, 4>>>([=] __device__(int i) { atomicAdd(n, i); });
  EXPECT(*n == 16);
  int amount = 5;
  const float* none = nullptr;
  void* arguments[] = {&n, &amount, &none};
  EXPECT(cudaLaunchKernel((void*)add, 2, 1, arguments, 0, 0) == cudaSuccess && *n == 26);
  EXPECT(strlen("k<<<1, 1>>>() __shared__") == 24 && 1'000 == 1000 && '"' == R"(")"[0]);
}

__global__ void walk(int* out, int step) { out += threadIdx.x; step += threadIdx.x; __syncthreads(); *out = step; }
SCENARIO(arguments_are_evaluated_once_and_private_to_each_thread) {
  int *out = zeros<int>(70), calls = 0;
  walk<<<1, 70>>>(out, ++calls);
  for (int i = 0; i < 70; ++i) EXPECT(out[i] == i + 1);
}

__shared__ float at_namespace_scope[4];
extern __shared__ float dynamic_floats[];
extern __shared__ float dynamic_floats[];
template <class T> __device__ T* dynamic_as() { extern __shared__ __align__(16) unsigned char bytes[]; return (T*)bytes; }
template <class A, class B> struct Pair { A a; B b; };

KERNEL_SCENARIO(shared_memory_is_poison_in_every_block_and_then_shared, 3, 64, 64) {
  constexpr int size = 64;
  static __shared__ volatile float row[size], grid[2][size > 1 ? size : 1];
  alignas(256) __shared__ double aligned;
  __shared__ Pair<float, Box<int>> pair;
  __shared__ union { float real; int bits; };
  __shared__ struct { float inside; } unnamed;
  extern __shared__ float rows[][4];
  EXPECT(isnan(row[threadIdx.x]) && isnan(grid[1][5]) && isnan(aligned) && isnan(pair.a) && isnan(unnamed.inside));
  EXPECT(isnan(at_namespace_scope[3]) && isnan(dynamic_floats[15]) && isnan(real));
  EXPECT(size_t(&aligned) % 256 == 0 && sizeof grid == 512);
  __syncthreads();
  [=] { row[threadIdx.x] = threadIdx.x; }();
  grid[1][5] = aligned = pair.a = unnamed.inside = at_namespace_scope[3] = real = dynamic_as<float>()[15] = 1;
  __syncthreads();
  EXPECT(row[63 - threadIdx.x] == 63 - threadIdx.x && bits == 0x3F800000 && dynamic_floats[15] == 1 && rows[3][3] == 1);
}

__constant__ float weights[4];
__device__ int answer = 1;
__global__ void weigh() { answer += weights[3]; }
SCENARIO(symbols) {
  float values[] = {7, 8};
  int result;
  EXPECT(cudaMemcpyToSymbol(weights, values, 8, 8) == cudaSuccess);
  weigh<<<1, 1>>>();
  EXPECT(hipMemcpyFromSymbol(&result, HIP_SYMBOL(answer), 4) == hipSuccess && result == 9);
  EXPECT(cudaMemcpyToSymbol(weights, values, 8, 12) == cudaErrorInvalidValue && cudaGetLastError());
}

__global__ void nothing() {}
__global__ void roomy() { dynamic_floats[90 * 256 - 1] = 0; }
SCENARIO(bad_configurations_return_their_codes) {
  auto error_of = [](dim3 grid, dim3 block, size_t shared) { return nothing<<<grid, block, shared>>>(), cudaGetLastError(); };
  EXPECT(error_of(0, 1, 0) == 9 && error_of(1, 1025, 0) == 9 && error_of(1, dim3(64, 32), 0) == 9);
  EXPECT(error_of(1, 1024, 48 << 10) == 0 && error_of(1, 1, 65 << 10) == 1);
  outer::inner::put<Box<int>, true><<<1, 65>>>(nullptr, {});
  EXPECT(cudaPeekAtLastError() != cudaSuccess && cudaGetLastError() != cudaSuccess);
#ifdef __CUDACC__
  EXPECT(error_of(dim3(1, 65536), 1, 0) == 9 && error_of(1, 1, 49 << 10) == 1);
  EXPECT(cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 90 << 10) == cudaSuccess);
  roomy<<<1, 1, 90 << 10>>>();
  EXPECT(cudaGetLastError() == cudaSuccess && error_of(1, 1, 90 << 10) == 1);
#endif
}

SCENARIO(runtime_calls) {
  float *memory, milliseconds = -1, host[5];
  EXPECT(hipMalloc((void**)&memory, 16) == hipSuccess && size_t(memory) % 256 == 0 && isnan(memory[3]));
  EXPECT(cudaMemcpy(host, memory, 20, cudaMemcpyDeviceToHost) == cudaErrorInvalidValue);
  EXPECT(cudaFree(memory) == cudaSuccess && cudaFree(memory) == cudaErrorInvalidValue);
  EXPECT(cudaMalloc(&memory, size_t(1) << 50) == cudaErrorMemoryAllocation);
  EXPECT(!strcmp(hipGetErrorName(hipPeekAtLastError()), "hipErrorOutOfMemory"));
  EXPECT(!strcmp(cudaGetErrorString(cudaGetLastError()), "out of memory"));
  cudaStream_t stream;
  cudaEvent_t start, stop;
  cudaStreamCreate(&stream), cudaEventCreate(&start), cudaEventCreate(&stop), cudaEventRecord(start, stream);
  nothing<<<100, 100, 0, stream>>>();
  cudaEventRecord(stop, stream), cudaEventSynchronize(stop), cudaEventElapsedTime(&milliseconds, start, stop);
  EXPECT(milliseconds > 0);
  hipDeviceProp_t properties;
  int lanes = 0;
  hipGetDeviceProperties(&properties, 0), cudaDeviceGetAttribute(&lanes, cudaDevAttrWarpSize, 0);
#if defined(__gfx90a__) && defined(__HIPCC__) && defined(__HIP_PLATFORM_AMD__) && !defined(__CUDACC__)
  EXPECT(lanes == 64 && __GFX9__ && HIP_VERSION_MAJOR == 7 && !strcmp(properties.gcnArchName, "gfx90a"));
#else
  EXPECT(lanes == 32 && __CUDA_ARCH__ == 800 && properties.major == 8 && properties.minor == 0);
#endif
}

__device__ inline void unused_helper() { asm volatile("cp.async.wait_all;" ::: "memory"); }
struct Braced { int a, b; __device__ __noinline__ Braced(int x) : a{x}, b{2} { asm volatile("" ::: "memory"); } };

KERNEL_SCENARIO(math_and_intrinsics, 1, 1) {
  static_assert(alignof(float4) == 16 && alignof(float2) == 8 && sizeof(float3) == 12 && alignof(double4) == 16);
  EXPECT(Braced(1).b == 2 && min(1u, 2) == 1 && max(1.f, NAN) == 1 && sizeof(sqrt(2.f)) == 4 && abs(-1.5f) == 1.5f);
  EXPECT(rsqrtf(4) == 0.5f && __expf(0) == 1 && sinpi(3.0) == 0 && cospif(1) == -1 && __saturatef(NAN) == 0);
  EXPECT(fabs(erfinv(erf(0.3)) - 0.3) < 1e-15 && fabs(normcdfinv(0.975) - 1.959963984540054) < 1e-14);
  EXPECT(__float2int_rn(2.5f) == 2 && __float2int_rd(-0.5f) == -1 && __float2int_rz(1e20f) == INT_MAX);
  EXPECT(__brev(1) == 1u << 31 && __clz(0) == 32 && __ffsll(1ll << 40) == 41 && __umulhi(1u << 31, 6) == 3);
  EXPECT(__byte_perm(0x33221100, 0x77665544, 0x7140) == 0x77114400 && __funnelshift_l(1u << 31, 1, 1) == 3);
}

KERNEL_SCENARIO(half_converts_as_it_does_on_a_gpu, 1, 1) {
  __shared__ volatile half slot;
  slot = 1.5f;
  half x = slot;
  EXPECT(x++ == half(1.5) && int(x) == 2 && half(nv_bfloat16(x)) == x && __half2int_ru(x) == 3);
  EXPECT(float(__float2half_rz(1e9f)) == 65504 && __hisinf(__float2half_rd(-1e9f)) == -1);
  // The product is a tie, which only the exact sum with the smallest half can break.
  EXPECT(float(__hfma(half(683), half(3), __ushort_as_half(1))) == 2050 && float(half(683) * half(3)) == 2048);
}
