// The headers, types and calls that programs use beside the language itself.
#include <cooperative_groups.h>
#include <cublas_v2.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp8.h>
#include <hipcub/hipcub.hpp>

#include "scenario.h"

#if !(defined(__DRIVER_TYPES_H__) && defined(__CUDA_RUNTIME_H__)) && !defined(HIP_INCLUDE_HIP_HIP_RUNTIME_H)
#error "the toolkit's include guards are missing"
#endif

__global__ void scale_and_add(int* n, int factor, int term) { *n = *n * factor + term; }

SCENARIO(a_captured_stream_runs_only_when_its_graph_is_launched) {
  int *n = zeros<int>(1), seen = -1;
  cudaStream_t stream, side;
  cudaEvent_t fork;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamCreate(&stream), cudaStreamCreate(&side), cudaEventCreate(&fork);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  scale_and_add<<<1, 1, 0, stream>>>(n, 10, 1);
  cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork);
  scale_and_add<<<1, 1, 0, side>>>(n, 10, 2);
  cudaEventRecord(fork, side), cudaStreamWaitEvent(stream, fork);
  cudaMemcpyAsync(&seen, n, 4, cudaMemcpyDeviceToHost, stream);
  EXPECT(!cudaStreamEndCapture(stream, &graph) && !cudaGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
  EXPECT(!cudaGraphDestroy(graph) && *n == 0 && seen == -1);
  cudaGraphLaunch(ready, stream), cudaGraphLaunch(ready, stream);
  EXPECT(seen == 1212 && !cudaGraphExecDestroy(ready));
  hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
  EXPECT(hipStreamSynchronize(stream) == 900 && hipStreamEndCapture(stream, &graph) == 901 && hipGetLastError());
}

SCENARIO(a_graph_follows_its_edges) {
  int *n = zeros<int>(1), factor = 2, term = 1;
  void* arguments[] = {&n, &factor, &term};
  hipGraph_t graph;
  hipGraphExec_t ready;
  hipGraphNode_t fill, kernel;
  hipKernelNodeParams launch{};
  launch.func = (void*)scale_and_add;
  launch.gridDim = launch.blockDim = 1, launch.kernelParams = arguments;
  hipMemsetParams thousand{};
  thousand.dst = n, thousand.value = 1000, thousand.elementSize = 4, thousand.width = thousand.height = 1;
  hipGraphCreate(&graph, 0);
  hipGraphAddMemsetNode(&fill, graph, nullptr, 0, &thousand);
  hipGraphAddKernelNode(&kernel, graph, &fill, 1, &launch);
  term = 5;
  EXPECT(!hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0) && !hipGraphLaunch(ready, 0) && *n == 2001);
  EXPECT(!hipGraphExecKernelNodeSetParams(ready, kernel, &launch) && !hipGraphLaunch(ready, 0) && *n == 2005);
}

__global__ void pass_round(int* slots) {
  __shared__ unsigned own;
  extern __shared__ unsigned also[];
  auto grid = cooperative_groups::this_grid();
  if (!threadIdx.x) own = also[0] = blockIdx.x;
  for (int turn = 1; turn < 3; ++turn) {
    slots[grid.thread_rank()] = turn;
    grid.sync();
    EXPECT(slots[grid.size() - 1 - grid.thread_rank()] == turn && own == blockIdx.x && also[0] == blockIdx.x);
    grid.sync();
  }
}
SCENARIO(the_blocks_of_a_cooperative_launch_wait_for_each_other) {
  int* slots = zeros<int>(5 * 70);
  void* arguments[] = {&slots};
  EXPECT(!hipLaunchCooperativeKernel((void*)pass_round, 5, 70, arguments, 4, 0) && slots[0] == 2);
  EXPECT(hipLaunchCooperativeKernel(pass_round, 5000, 70, arguments, 4, 0) == 720 && hipGetLastError());
}

SCENARIO(textures) {
  float pixels[] = {0, 1, 2, 10, 11, 12};
  hipChannelFormatDesc format = hipCreateChannelDesc<float>();
  hipResourceDesc resource{};
  hipMallocArray(&resource.res.array.array, &format, 3, 2);
  hipMemcpy2DToArray(resource.res.array.array, 0, 0, pixels, 12, 12, 2, hipMemcpyHostToDevice);
  auto texture = [&](hipTextureAddressMode mode, hipTextureFilterMode filter, int is_normalised, int gives_fractions = 0) {
    hipTextureDesc sampling{};
    sampling.addressMode[0] = sampling.addressMode[1] = mode, sampling.filterMode = filter;
    sampling.normalizedCoords = is_normalised, sampling.readMode = hipTextureReadMode(gives_fractions);
    hipTextureObject_t made{};
    hipCreateTextureObject(&made, &resource, &sampling, nullptr);
    return made;
  };
  EXPECT(tex2D<float>(texture(hipAddressModeClamp, hipFilterModePoint, 0), 7, 1.9f) == 12);
  EXPECT(tex2D<float>(texture(hipAddressModeClamp, hipFilterModeLinear, 0), 0.75f, 1) == 5.25f);
  EXPECT(tex2D<float>(texture(hipAddressModeBorder, hipFilterModeLinear, 0), 3, 1.5f) == 6);
  EXPECT(tex2D<float>(texture(hipAddressModeWrap, hipFilterModePoint, 1), -0.1f, 1.1f) == 2);
  EXPECT(tex2D<float>(texture(hipAddressModeMirror, hipFilterModePoint, 1), -0.1f, 1.1f) == 10);
  resource.resType = hipResourceTypeLinear;
  resource.res.linear = {zeros<uchar2>(2), hipCreateChannelDesc<uchar2>(), 4};
  hipMemsetD16(resource.res.linear.devPtr, 0xFF33, 2);
  EXPECT(tex1Dfetch<uchar2>(texture(hipAddressModeClamp, hipFilterModePoint, 0), 1).y == 255);
  EXPECT(tex1Dfetch<float2>(texture(hipAddressModeClamp, hipFilterModePoint, 0, 1), 1).x == 0.2f);
}

KERNEL_SCENARIO(block_and_warp_primitives, 1, 128) {
  using Reduce = hipcub::BlockReduce<int, 128>;
  using Scan = hipcub::BlockScan<int, 128>;
  __shared__ union { Reduce::TempStorage reduce; Scan::TempStorage scan; } storage;
  __shared__ hipcub::WarpReduce<int, 16>::TempStorage rows[8];
  int t = threadIdx.x, items[2] = {1, 2}, total;
  EXPECT(Reduce(storage.reduce).Sum(t) == (t ? -1 : 8128));
  __syncthreads();
  Scan(storage.scan).ExclusiveSum(items, items, total);
  EXPECT(items[0] == 3 * t && items[1] == 3 * t + 1 && total == 384);
  EXPECT(hipcub::WarpReduce<int, 16>(rows[t / 16]).Reduce(t, hipcub::Max()) == (t % 16 ? -1 : t + 15));
}
SCENARIO(device_algorithms) {
  int *values = zeros<int>(4), *storage = nullptr;
  size_t bytes = 0;
  hipMemsetD32(values, 2, 3);
  hipcub::DeviceScan::InclusiveSum(storage, bytes, values, values, 3);
  EXPECT(values[2] == 2 && !cudaMalloc(&storage, bytes) && storage);
  hipcub::DeviceScan::InclusiveSum(storage, bytes, values, values, 3);
  hipcub::DeviceReduce::Sum(storage, bytes, values, values + 3, 3);
  EXPECT(values[2] == 6 && values[3] == 12);
}

template <class T> void holds(float largest, float smallest, int nans) {
  for (int bits = 0; bits < 256; ++bits) {
    T value;
    value.__x = bits;
    nans -= isnan(float(value));
    EXPECT(!isfinite(float(value)) || T(float(value)).__x == bits);
  }
  EXPECT(!nans && float(T(1e9f)) == largest && float(T(smallest * 0.51f)) == smallest && float(T(smallest / 2)) == 0);
}
SCENARIO(floats_of_8_bits) {
  holds<__nv_fp8_e4m3>(448, 0x1p-9f, 2), holds<__hip_fp8_e5m2>(57344, 0x1p-16f, 6);
  holds<__hip_fp8_e4m3_fnuz>(240, 0x1p-10f, 1), holds<__hip_fp8_e5m2_fnuz>(57344, 0x1p-17f, 1);
  EXPECT(float(__nv_fp8_e4m3(17)) == 16 && float(__nv_fp8_e4m3(half(19))) == 20 && float(half(__nv_fp8_e4m3(3.f))) == 3);
  EXPECT(__nv_cvt_float_to_fp8(-1e9f, __NV_NOSAT, __NV_E5M2) == 0xFC && float4(__nv_fp8x4_e4m3(make_float4(1, 2, 3, 4))).w == 4);
}

KERNEL_SCENARIO(more_arithmetic, 1, 1) {
  hipDoubleComplex quotient = hipCdiv(make_hipDoubleComplex(-5, 10), make_hipDoubleComplex(3, 4));
  EXPECT(fabs(quotient.x - 1) + fabs(quotient.y - 2) < 1e-15 && cuCabsf(make_cuComplex(3, 4)) == 5);
  EXPECT(__fadd_ru(1, 1e-20f) == nextafterf(1, 2) && __fadd_rd(1, 1e-20f) == 1 && __ddiv_ru(1, 3) == nextafter(__ddiv_rz(1, 3), 1));
  EXPECT(__int2float_ru(16777217) == 16777218 && __ll2float_rz(-16777219) == -16777218 && __double2float_rd(0.1) < 0.1);
  EXPECT(__ull2float_rd(~0ull) == 0x1.fffffep63f && __ull2double_ru((1ull << 63) + 1) == 0x1.0000000000001p63);
  EXPECT(fabs(erfcx(10.0) - exp(100.0) * erfc(10.0)) < 1e-15 && __hadd(INT_MAX, INT_MAX) == INT_MAX);
#ifdef __HIP_PLATFORM_AMD__
  EXPECT(float4{2}.w == 2 && ((uint2(6, 3) ^ 1u) << 1u) == uint2(14, 4) && __bitextract_u32(0xABC, 4, 4) == 0xB);
  EXPECT(__builtin_amdgcn_sdot4(0x01FF, 0x0302, 10, false) == 11 && __builtin_amdgcn_perm(0x44, 0x8000, 0x0C080401) == 0x00FF4480);
  EXPECT(std::min(1, 2) == 1 && std::get<1>(std::make_tuple(1, 2)) == 2);
#endif
}

SCENARIO(stops_at_a_call_of_blas) {
  cublasHandle_t handle;
  EXPECT(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
  cublasSgemm(handle, CUBLAS_OP_N);  // lacks the vendors' math libraries (cublasSgemm)
}
KERNEL_SCENARIO(stops_at_a_grid_barrier_in_an_ordinary_launch, 2, 1) {
  cooperative_groups::this_grid().sync();  // only a cooperative launch
}
