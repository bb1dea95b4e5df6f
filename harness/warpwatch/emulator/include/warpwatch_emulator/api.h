// The runtime API: its types here, and its calls in api_calls.h, once for each spelling.
#pragma once
#include "symbols.h"

// X(CUDA's name, HIP's name, code, message). The two runtimes agree on these codes.
#define WARPWATCH_ERRORS(X)                                                                                  \
  X(Success, Success, 0, "no error")                                                                         \
  X(ErrorInvalidValue, ErrorInvalidValue, 1, "invalid argument")                                             \
  X(ErrorMemoryAllocation, ErrorOutOfMemory, 2, "out of memory")                                             \
  X(ErrorInitializationError, ErrorNotInitialized, 3, "initialization error")                                \
  X(ErrorCudartUnloading, ErrorDeinitialized, 4, "driver shutting down")                                     \
  X(ErrorInvalidConfiguration, ErrorInvalidConfiguration, 9, "invalid configuration argument")               \
  X(ErrorInvalidPitchValue, ErrorInvalidPitchValue, 12, "invalid pitch argument")                            \
  X(ErrorInvalidSymbol, ErrorInvalidSymbol, 13, "invalid device symbol")                                     \
  X(ErrorInvalidDevicePointer, ErrorInvalidDevicePointer, 17, "invalid device pointer")                      \
  X(ErrorInvalidMemcpyDirection, ErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")       \
  X(ErrorInsufficientDriver, ErrorInsufficientDriver, 35, "driver version is insufficient for runtime version") \
  X(ErrorInvalidDeviceFunction, ErrorInvalidDeviceFunction, 98, "invalid device function")                   \
  X(ErrorNoDevice, ErrorNoDevice, 100, "no device is detected")                                              \
  X(ErrorInvalidDevice, ErrorInvalidDevice, 101, "invalid device ordinal")                                   \
  X(ErrorNoKernelImageForDevice, ErrorNoBinaryForGpu, 209, "no kernel image is available for execution on the device") \
  X(ErrorInvalidResourceHandle, ErrorInvalidHandle, 400, "invalid resource handle")                          \
  X(ErrorIllegalState, ErrorIllegalState, 401, "the operation cannot be performed in the present state")     \
  X(ErrorNotReady, ErrorNotReady, 600, "device not ready")                                                   \
  X(ErrorIllegalAddress, ErrorIllegalAddress, 700, "an illegal memory access was encountered")               \
  X(ErrorLaunchOutOfResources, ErrorLaunchOutOfResources, 701, "too many resources requested for launch")    \
  X(ErrorLaunchTimeout, ErrorLaunchTimeOut, 702, "the launch timed out and was terminated")                  \
  X(ErrorPeerAccessAlreadyEnabled, ErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")     \
  X(ErrorPeerAccessNotEnabled, ErrorPeerAccessNotEnabled, 705, "peer access has not been enabled")           \
  X(ErrorAssert, ErrorAssert, 710, "device-side assert triggered")                                           \
  X(ErrorLaunchFailure, ErrorLaunchFailure, 719, "unspecified launch failure")                               \
  X(ErrorCooperativeLaunchTooLarge, ErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch") \
  X(ErrorNotSupported, ErrorNotSupported, 801, "operation not supported")                                    \
  X(ErrorStreamCaptureUnsupported, ErrorStreamCaptureUnsupported, 900,                                       \
    "operation not permitted when stream is capturing")                                                      \
  X(ErrorStreamCaptureInvalidated, ErrorStreamCaptureInvalidated, 901,                                       \
    "operation failed due to a previous error during capture")                                               \
  X(ErrorUnknown, ErrorUnknown, 999, "unknown error")

// X(CUDA's name, HIP's name, the property that answers it).
#define WARPWATCH_ATTRIBUTES(X)                                                             \
  X(WarpSize, WarpSize, warpSize)                                                           \
  X(MultiProcessorCount, MultiprocessorCount, multiProcessorCount)                          \
  X(ComputeCapabilityMajor, ComputeCapabilityMajor, major)                                  \
  X(ComputeCapabilityMinor, ComputeCapabilityMinor, minor)                                  \
  X(MaxThreadsPerBlock, MaxThreadsPerBlock, maxThreadsPerBlock)                             \
  X(MaxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor)  \
  X(MaxBlocksPerMultiprocessor, MaxBlocksPerMultiProcessor, maxBlocksPerMultiProcessor)     \
  X(MaxBlockDimX, MaxBlockDimX, maxThreadsDim[0])                                           \
  X(MaxBlockDimY, MaxBlockDimY, maxThreadsDim[1])                                           \
  X(MaxBlockDimZ, MaxBlockDimZ, maxThreadsDim[2])                                           \
  X(MaxGridDimX, MaxGridDimX, maxGridSize[0])                                               \
  X(MaxGridDimY, MaxGridDimY, maxGridSize[1])                                               \
  X(MaxGridDimZ, MaxGridDimZ, maxGridSize[2])                                               \
  X(MaxSharedMemoryPerBlock, MaxSharedMemoryPerBlock, sharedMemPerBlock)                    \
  X(MaxSharedMemoryPerBlockOptin, SharedMemPerBlockOptin, sharedMemPerBlockOptin)           \
  X(MaxSharedMemoryPerMultiprocessor, MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor) \
  X(TotalConstantMemory, TotalConstantMemory, totalConstMem)                                \
  X(MaxRegistersPerBlock, MaxRegistersPerBlock, regsPerBlock)                               \
  X(MaxRegistersPerMultiprocessor, MaxRegistersPerMultiprocessor, regsPerMultiprocessor)    \
  X(ClockRate, ClockRate, clockRate)                                                        \
  X(MemoryClockRate, MemoryClockRate, memoryClockRate)                                      \
  X(GlobalMemoryBusWidth, MemoryBusWidth, memoryBusWidth)                                   \
  X(L2CacheSize, L2CacheSize, l2CacheSize)                                                  \
  X(ManagedMemory, ManagedMemory, managedMemory)                                            \
  X(UnifiedAddressing, UnifiedAddressing, unifiedAddressing)                                \
  X(ConcurrentKernels, ConcurrentKernels, concurrentKernels)                                \
  X(MemoryPoolsSupported, MemoryPoolsSupported, memoryPoolsSupported)                       \
  X(ConcurrentManagedAccess, ConcurrentManagedAccess, concurrentManagedAccess)              \
  X(PageableMemoryAccess, PageableMemoryAccess, pageableMemoryAccess)                       \
  X(CanMapHostMemory, CanMapHostMemory, canMapHostMemory)                                   \
  X(Integrated, Integrated, integrated)                                                     \
  X(ComputeMode, ComputeMode, computeMode)                                                  \
  X(EccEnabled, EccEnabled, ECCEnabled)                                                     \
  X(AsyncEngineCount, AsyncEngineCount, asyncEngineCount)                                   \
  X(PciBusId, PciBusId, pciBusID)                                                           \
  X(PciDeviceId, PciDeviceId, pciDeviceID)                                                  \
  X(TextureAlignment, TextureAlignment, textureAlignment)                                   \
  X(TexturePitchAlignment, TexturePitchAlignment, texturePitchAlignment)                    \
  X(KernelExecTimeout, KernelExecTimeout, kernelExecTimeoutEnabled)                         \
  X(MaxPitch, MaxPitch, memPitch)                                                           \
  X(WallClockRate, WallClockRate, clockInstructionRate)                                     \
  X(ImageSupport, ImageSupport, imageSupport)                                               \
  X(CooperativeLaunch, CooperativeLaunch, cooperativeLaunch)

#define WARPWATCH_X(cuda_name, hip_name, code, message) cuda##cuda_name = code, hip##hip_name = code,
enum cudaError : int {
  WARPWATCH_ERRORS(WARPWATCH_X) hipErrorMemoryAllocation = 2,
  hipErrorInvalidResourceHandle = 400
};
#undef WARPWATCH_X
#define WARPWATCH_X(cuda_name, hip_name, property) \
  cudaDevAttr##cuda_name, hipDeviceAttribute##hip_name = cudaDevAttr##cuda_name,
enum cudaDeviceAttr { WARPWATCH_ATTRIBUTES(WARPWATCH_X) };
#undef WARPWATCH_X

#define WARPWATCH_BOTH(name, value) cuda##name = value, hip##name = value
enum cudaMemcpyKind : int {
  WARPWATCH_BOTH(MemcpyHostToHost, 0), WARPWATCH_BOTH(MemcpyHostToDevice, 1), WARPWATCH_BOTH(MemcpyDeviceToHost, 2),
  WARPWATCH_BOTH(MemcpyDeviceToDevice, 3), WARPWATCH_BOTH(MemcpyDefault, 4)
};
enum cudaMemoryType {
  WARPWATCH_BOTH(MemoryTypeUnregistered, 0), WARPWATCH_BOTH(MemoryTypeHost, 1), WARPWATCH_BOTH(MemoryTypeDevice, 2),
  WARPWATCH_BOTH(MemoryTypeManaged, 3)
};
enum cudaFuncAttribute {
  WARPWATCH_BOTH(FuncAttributeMaxDynamicSharedMemorySize, 8),
  WARPWATCH_BOTH(FuncAttributePreferredSharedMemoryCarveout, 9)
};
enum cudaFuncCache {
  WARPWATCH_BOTH(FuncCachePreferNone, 0),
  WARPWATCH_BOTH(FuncCachePreferShared, 1),
  WARPWATCH_BOTH(FuncCachePreferL1, 2),
  WARPWATCH_BOTH(FuncCachePreferEqual, 3)
};
enum cudaMemPoolAttr {
  WARPWATCH_BOTH(MemPoolReuseFollowEventDependencies, 1), WARPWATCH_BOTH(MemPoolReuseAllowOpportunistic, 2),
  WARPWATCH_BOTH(MemPoolReuseAllowInternalDependencies, 3), WARPWATCH_BOTH(MemPoolAttrReleaseThreshold, 4)
};
enum cudaMemAllocationType { WARPWATCH_BOTH(MemAllocationTypeInvalid, 0), WARPWATCH_BOTH(MemAllocationTypePinned, 1) };
enum cudaMemAllocationHandleType { WARPWATCH_BOTH(MemHandleTypeNone, 0) };
enum cudaMemLocationType { WARPWATCH_BOTH(MemLocationTypeInvalid, 0), WARPWATCH_BOTH(MemLocationTypeDevice, 1) };
enum cudaLimit {
  WARPWATCH_BOTH(LimitStackSize, 0), WARPWATCH_BOTH(LimitPrintfFifoSize, 1), WARPWATCH_BOTH(LimitMallocHeapSize, 2)
};
enum cudaSharedMemConfig {
  WARPWATCH_BOTH(SharedMemBankSizeDefault, 0), WARPWATCH_BOTH(SharedMemBankSizeFourByte, 1),
  WARPWATCH_BOTH(SharedMemBankSizeEightByte, 2)
};
enum cudaComputeMode {
  WARPWATCH_BOTH(ComputeModeDefault, 0), WARPWATCH_BOTH(ComputeModeExclusive, 1),
  WARPWATCH_BOTH(ComputeModeProhibited, 2), WARPWATCH_BOTH(ComputeModeExclusiveProcess, 3)
};
enum cudaMemoryAdvise {
  WARPWATCH_BOTH(MemAdviseSetReadMostly, 1), WARPWATCH_BOTH(MemAdviseUnsetReadMostly, 2),
  WARPWATCH_BOTH(MemAdviseSetPreferredLocation, 3), WARPWATCH_BOTH(MemAdviseUnsetPreferredLocation, 4),
  WARPWATCH_BOTH(MemAdviseSetAccessedBy, 5), WARPWATCH_BOTH(MemAdviseUnsetAccessedBy, 6),
  hipMemAdviseSetCoarseGrain = 100, hipMemAdviseUnsetCoarseGrain = 101
};
#define WARPWATCH_X(name, value) CUDA_##name = value, HIP_##name = value
typedef enum cudaDataType_t {
  WARPWATCH_X(R_32F, 0), WARPWATCH_X(R_64F, 1), WARPWATCH_X(R_16F, 2), WARPWATCH_X(R_8I, 3), WARPWATCH_X(C_32F, 4),
  WARPWATCH_X(C_64F, 5), WARPWATCH_X(R_8U, 8), WARPWATCH_X(R_32I, 10), WARPWATCH_X(R_16BF, 14)
} cudaDataType, hipDataType;
#undef WARPWATCH_X
enum : int {
  WARPWATCH_BOTH(HostAllocWriteCombined, 4),
  WARPWATCH_BOTH(HostRegisterPortable, 1),
  WARPWATCH_BOTH(HostRegisterMapped, 2),
  WARPWATCH_BOTH(MemAttachHost, 2),
  WARPWATCH_BOTH(MemAttachSingle, 4),
  WARPWATCH_BOTH(DeviceScheduleAuto, 0),
  WARPWATCH_BOTH(DeviceScheduleSpin, 1),
  WARPWATCH_BOTH(DeviceScheduleYield, 2),
  WARPWATCH_BOTH(DeviceScheduleBlockingSync, 4),
  WARPWATCH_BOTH(DeviceMapHost, 8),
  hipHostMallocPortable = 1,
  hipHostMallocWriteCombined = 4,
  hipHostMallocNumaUser = 1 << 29,
  hipHostMallocCoherent = 1 << 30,
  hipHostMallocNonCoherent = INT_MIN,
  hipDeviceMallocDefault = 0,
  hipDeviceMallocFinegrained = 1,
  WARPWATCH_BOTH(StreamNonBlocking, 1),
  WARPWATCH_BOTH(EventDefault, 0),
  WARPWATCH_BOTH(EventBlockingSync, 1),
  WARPWATCH_BOTH(EventDisableTiming, 2),
  WARPWATCH_BOTH(MemAttachGlobal, 1),
  WARPWATCH_BOTH(HostAllocDefault, 0),
  WARPWATCH_BOTH(HostAllocPortable, 1),
  WARPWATCH_BOTH(HostAllocMapped, 2),
  WARPWATCH_BOTH(HostRegisterDefault, 0),
  WARPWATCH_BOTH(CpuDeviceId, -1),
  hipHostMallocDefault = 0,
  hipHostMallocMapped = 2,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100
};

// Public headers often declare these handles themselves, so the structs have the vendors' names.
#if WARPWATCH_EMULATED_AMD
#define WARPWATCH_STREAM ihipStream_t
#define WARPWATCH_EVENT ihipEvent_t
#define WARPWATCH_POOL ihipMemPoolHandle_t
#define WARPWATCH_GRAPH ihipGraph
#define WARPWATCH_NODE hipGraphNode
#define WARPWATCH_EXECUTABLE hipGraphExec
#else
#define WARPWATCH_STREAM CUstream_st
#define WARPWATCH_EVENT CUevent_st
#define WARPWATCH_POOL CUmemPoolHandle_st
#define WARPWATCH_GRAPH CUgraph_st
#define WARPWATCH_NODE CUgraphNode_st
#define WARPWATCH_EXECUTABLE CUgraphExec_st
#endif
struct WARPWATCH_STREAM { unsigned flags; };
struct WARPWATCH_EVENT { unsigned flags; long long recorded_at; const void* captured_on; };
// A pool keeps its settings and no memory: each allocation from it is fresh.
struct WARPWATCH_POOL {
  int reuses[3] = {1, 1, 1};
  uint64_t release_threshold = 0;
};

struct cudaMemLocation { cudaMemLocationType type; int id; };
struct cudaMemPoolProps {
  cudaMemAllocationType allocType;
  cudaMemAllocationHandleType handleTypes;
  cudaMemLocation location;
  void* win32SecurityAttributes;
  size_t maxSize;
};

struct cudaDeviceProp {
  char name[256] = "Warpwatch emulator (" WARPWATCH_EMULATED_NAME ")";
  char gcnArchName[256] = WARPWATCH_EMULATED_NAME;
  int major = WARPWATCH_EMULATED_MAJOR, minor = WARPWATCH_EMULATED_MINOR, warpSize = WARPWATCH_EMULATED_WARP_SIZE;
  int multiProcessorCount = 4, maxThreadsPerBlock = 1024, maxThreadsPerMultiProcessor = 2048;
  int maxBlocksPerMultiProcessor = 32, regsPerBlock = 65536, regsPerMultiprocessor = 65536;
  int maxThreadsDim[3] = {1024, 1024, WARPWATCH_EMULATED_AMD ? 1024 : 64}, maxGridSize[3] = {INT_MAX, 65535, 65535};
  size_t totalGlobalMem = warpwatch_emulator::device_memory_bytes, totalConstMem = 65536, memPitch = INT_MAX;
  size_t sharedMemPerBlock = WARPWATCH_EMULATED_SHARED, sharedMemPerBlockOptin = WARPWATCH_EMULATED_SHARED_OPT_IN;
  size_t sharedMemPerMultiprocessor = sharedMemPerBlockOptin, maxSharedMemoryPerMultiProcessor = sharedMemPerBlockOptin;
  int clockRate = 1000000, memoryClockRate = 1000000, memoryBusWidth = 64, l2CacheSize = 1 << 20;
  int managedMemory = 1, unifiedAddressing = 1, canMapHostMemory = 1, concurrentKernels = 0, cooperativeLaunch = 1;
  int integrated = 0, computeMode = 0, ECCEnabled = 0, asyncEngineCount = 0, pciBusID = 0, pciDeviceID = 0,
      pciDomainID = 0, memoryPoolsSupported = 1;
  int concurrentManagedAccess = 1, pageableMemoryAccess = 0, kernelExecTimeoutEnabled = 0, deviceOverlap = 0;
  int cooperativeMultiDeviceLaunch = 0, isMultiGpuBoard = 0, isLargeBar = 0, asicRevision = 0, tccDriver = 0;
  int imageSupport = 1, clockInstructionRate = 1000000, maxTexture1D = 16384, maxTexture1DLinear = 1 << 27;
  int maxTexture2D[2] = {16384, 16384}, maxTexture3D[3] = {16384, 16384, 8192};
  size_t textureAlignment = 256, texturePitchAlignment = 256;
};

struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes;
};

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
};

typedef cudaError cudaError_t, hipError_t;
typedef WARPWATCH_STREAM *cudaStream_t, *hipStream_t;
typedef WARPWATCH_EVENT *cudaEvent_t, *hipEvent_t;
typedef WARPWATCH_POOL *cudaMemPool_t, *hipMemPool_t;
typedef cudaMemPoolAttr hipMemPoolAttr;
typedef cudaMemPoolProps hipMemPoolProps;
typedef cudaMemLocation hipMemLocation;
typedef cudaDeviceProp hipDeviceProp_t;
typedef cudaDeviceAttr hipDeviceAttribute_t;
typedef cudaMemcpyKind hipMemcpyKind;
typedef cudaFuncAttribute hipFuncAttribute;
typedef cudaFuncAttributes hipFuncAttributes;
typedef cudaFuncCache hipFuncCache_t;
typedef cudaPointerAttributes hipPointerAttribute_t;
typedef cudaLimit hipLimit_t;
typedef cudaMemoryType hipMemoryType;
typedef cudaMemoryAdvise hipMemoryAdvise;
typedef cudaSharedMemConfig hipSharedMemConfig;
typedef int hipDevice_t;
typedef void* hipDeviceptr_t;
typedef void (*cudaHostFn_t)(void*), (*hipHostFn_t)(void*);
typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void*),
    (*hipStreamCallback_t)(cudaStream_t, cudaError_t, void*);

namespace warpwatch_emulator {

inline WARPWATCH_HIDDEN WARPWATCH_STREAM per_thread_stream;
inline WARPWATCH_HIDDEN size_t limits[] = {1024, 1 << 20, 8 << 20};

inline cudaError_t status(int code) { return cudaError_t(code ? last_error() = code : 0); }

template <class T>
cudaError_t answer(T* place, Same<T> value) {
  if (place) *place = value;
  return status(place ? cudaSuccess : cudaErrorInvalidValue);
}

inline WARPWATCH_HIDDEN WARPWATCH_POOL default_pool, *current_pool = &default_pool;

template <class... Parameters, size_t... index>
void call_unpacked(void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
                   const std::integral_constant<size_t, index>*...) {
  if constexpr (sizeof...(index) == sizeof...(Parameters)) kernel(*static_cast<Parameters*>(arguments[index])...);
  else call_unpacked(kernel, arguments, (const std::integral_constant<size_t, index>*)nullptr...,
                     (const std::integral_constant<size_t, sizeof...(index)>*)nullptr);
}

}  // namespace warpwatch_emulator

constexpr cudaStream_t cudaStreamLegacy = nullptr, hipStreamLegacy = nullptr;
constexpr cudaStream_t cudaStreamPerThread = &warpwatch_emulator::per_thread_stream,
                       hipStreamPerThread = cudaStreamPerThread;

#include "graphs.h"
#include "textures.h"
#include "copies.h"

#define WARPWATCH_API(name) cuda##name
#define WARPWATCH_SPELLED(cuda_text, hip_text) cuda_text
#include "api_calls.h"
#include "texture_calls.h"
#include "graph_calls.h"
#undef WARPWATCH_API
#undef WARPWATCH_SPELLED
#define WARPWATCH_API(name) hip##name
#define WARPWATCH_SPELLED(cuda_text, hip_text) hip_text
#include "api_calls.h"
#include "texture_calls.h"
#include "graph_calls.h"

template <class T>
hipError_t hipHostMalloc(T** pointer, size_t bytes, unsigned = 0) {
  return hipMallocHost(pointer, bytes);
}
inline hipError_t hipHostFree(void* pointer) { return hipFree(pointer); }
inline hipError_t hipInit(unsigned) { return hipSuccess; }
inline hipError_t hipExtMallocWithFlags(void** pointer, size_t bytes, unsigned) { return hipMalloc(pointer, bytes); }
inline hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  return ordinal ? hipSetDevice(ordinal) : hipGetDevice(device);
}
inline hipError_t hipDeviceGetName(char* name, int capacity, hipDevice_t device) {
  return snprintf(name, capacity, "%s", hipDeviceProp_t().name), hipSetDevice(device);
}
inline hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t) { return hipMemGetInfo(bytes, bytes); }
#define WARPWATCH_DIRECTED_COPY(name, kind)                                                                     \
  inline hipError_t name(void* to, const void* from, size_t bytes) { return hipMemcpy(to, from, bytes, kind); } \
  inline hipError_t name##Async(void* to, const void* from, size_t bytes, hipStream_t stream) {                 \
    return hipMemcpyAsync(to, from, bytes, kind, stream);                                                       \
  }
WARPWATCH_DIRECTED_COPY(hipMemcpyHtoD, hipMemcpyHostToDevice)
WARPWATCH_DIRECTED_COPY(hipMemcpyDtoH, hipMemcpyDeviceToHost)
WARPWATCH_DIRECTED_COPY(hipMemcpyDtoD, hipMemcpyDeviceToDevice)
inline hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t) {
  return hipMemcpy(to, from, bytes, kind);
}
#define WARPWATCH_WIDE_FILL(bits)                                                                                 \
  inline hipError_t hipMemsetD##bits##Async(void* to, int value, size_t count, hipStream_t stream = nullptr) {    \
    return warpwatch_emulator::fill_rows(to, count * (bits / 8), value, bits / 8, count * (bits / 8), 1, stream); \
  }                                                                                                               \
  inline hipError_t hipMemsetD##bits(void* to, int value, size_t count) {                                         \
    return hipMemsetD##bits##Async(to, value, count);                                                             \
  }
WARPWATCH_WIDE_FILL(8)
WARPWATCH_WIDE_FILL(16)
WARPWATCH_WIDE_FILL(32)
