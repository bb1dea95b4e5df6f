// The runtime's calls. Included twice: WARPWATCH_API(Malloc) is cudaMalloc, then hipMalloc.
// All work is done by the time that a call returns, so streams and events have nothing to wait for.
#define WARPWATCH_CALL(name) inline cudaError_t WARPWATCH_API(name)

namespace warpwatch_emulator::api {

WARPWATCH_CALL(PeekAtLastError)() { return cudaError_t(last_error()); }
WARPWATCH_CALL(GetLastError)() {
  cudaError_t error = cudaError_t(last_error());
  last_error() = cudaSuccess;
  return error;
}
inline const char* WARPWATCH_API(GetErrorName)(cudaError_t error) {
#define WARPWATCH_X(cuda_name, hip_name, code, message) \
  case code: return WARPWATCH_SPELLED("cuda" #cuda_name, "hip" #hip_name);
  switch (int(error)) { WARPWATCH_ERRORS(WARPWATCH_X) default: return "unrecognized error code"; }
#undef WARPWATCH_X
}
inline const char* WARPWATCH_API(GetErrorString)(cudaError_t error) {
#define WARPWATCH_X(cuda_name, hip_name, code, message) case code: return message;
  switch (int(error)) { WARPWATCH_ERRORS(WARPWATCH_X) default: return "unrecognized error code"; }
#undef WARPWATCH_X
}

// The device
WARPWATCH_CALL(GetDeviceCount)(int* count) { return answer(count, 1); }
WARPWATCH_CALL(GetDevice)(int* device) { return answer(device, 0); }
WARPWATCH_CALL(SetDevice)(int device) { return status(device ? cudaErrorInvalidDevice : cudaSuccess); }
WARPWATCH_CALL(DeviceSynchronize)() { return cudaSuccess; }
WARPWATCH_CALL(DeviceReset)() { return cudaSuccess; }
WARPWATCH_CALL(DeviceSetCacheConfig)(cudaFuncCache) { return cudaSuccess; }
WARPWATCH_CALL(ProfilerStart)() { return cudaSuccess; }
WARPWATCH_CALL(ProfilerStop)() { return cudaSuccess; }
WARPWATCH_CALL(RuntimeGetVersion)(int* version) { return answer(version, WARPWATCH_SPELLED(12080, 60400000)); }
WARPWATCH_CALL(DriverGetVersion)(int* version) { return WARPWATCH_API(RuntimeGetVersion)(version); }
WARPWATCH_CALL(GetDeviceProperties)(cudaDeviceProp* properties, int device) {
  return device ? status(cudaErrorInvalidDevice) : answer(properties, cudaDeviceProp());
}
WARPWATCH_CALL(DeviceGetAttribute)(int* value, cudaDeviceAttr attribute, int device) {
  if (device) return status(cudaErrorInvalidDevice);
  cudaDeviceProp properties;
#define WARPWATCH_X(cuda_name, hip_name, property) \
  case cudaDevAttr##cuda_name: return answer<int>(value, int(properties.property));
  switch (attribute) { WARPWATCH_ATTRIBUTES(WARPWATCH_X) default: return status(cudaErrorInvalidValue); }
#undef WARPWATCH_X
}

// Memory
template <class T>
WARPWATCH_CALL(Malloc)(T** pointer, size_t bytes) {
  return status(allocate((void**)pointer, bytes, Memory::device));
}
template <class T>
WARPWATCH_CALL(MallocAsync)(T** pointer, size_t bytes, cudaStream_t) {
  return cudaMalloc(pointer, bytes);
}
template <class T> WARPWATCH_CALL(MallocManaged)(T** pointer, size_t bytes, unsigned = 1) {
  return status(allocate((void**)pointer, bytes, Memory::managed));
}
template <class T> WARPWATCH_CALL(MallocHost)(T** pointer, size_t bytes, unsigned = 0) {
  return status(allocate((void**)pointer, bytes, Memory::host));
}
template <class T>
WARPWATCH_CALL(HostAlloc)(T** pointer, size_t bytes, unsigned) {
  return cudaMallocHost(pointer, bytes);
}
template <class T>
WARPWATCH_CALL(HostGetDevicePointer)(T** device, void* host, unsigned) {
  return answer(device, (T*)host);
}
template <class T> WARPWATCH_CALL(MallocPitch)(T** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}
WARPWATCH_CALL(Free)(void* pointer) { return status(release(pointer)); }
WARPWATCH_CALL(FreeAsync)(void* pointer, cudaStream_t) { return cudaFree(pointer); }
WARPWATCH_CALL(FreeHost)(void* pointer) { return cudaFree(pointer); }
WARPWATCH_CALL(HostRegister)(void*, size_t, unsigned) { return cudaSuccess; }
WARPWATCH_CALL(HostUnregister)(void*) { return cudaSuccess; }
WARPWATCH_CALL(MemPrefetchAsync)(const void*, size_t, int, cudaStream_t = nullptr) { return cudaSuccess; }
WARPWATCH_CALL(MemGetInfo)(size_t* free, size_t* total) {
  answer(free, device_memory_bytes);
  return answer(total, device_memory_bytes);
}
// Memory that the emulator did not allocate may be the harness's arrays, so it counts as the device's.
WARPWATCH_CALL(PointerGetAttributes)(cudaPointerAttributes* attributes, const void* pointer) {
  Memory kind = memory_kind(pointer);
  cudaMemoryType type = kind == Memory::none ? cudaMemoryTypeDevice : cudaMemoryType(kind);
  return answer(attributes, {type, 0, (void*)pointer, type == cudaMemoryTypeDevice ? nullptr : (void*)pointer});
}

WARPWATCH_CALL(Memcpy)(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (unsigned(kind) > unsigned(cudaMemcpyDefault)) return status(cudaErrorInvalidMemcpyDirection);
  if (is_bad_range(to, bytes) || is_bad_range(from, bytes)) return status(cudaErrorInvalidValue);
  if (bytes) memmove(to, from, bytes);
  return cudaSuccess;
}
WARPWATCH_CALL(MemcpyAsync)(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}
WARPWATCH_CALL(Memcpy2D)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  cudaError_t error = status(width > to_pitch || width > from_pitch ? cudaErrorInvalidPitchValue : cudaSuccess);
  for (size_t row = 0; row < height && !error; ++row)
    error = cudaMemcpy((char*)to + row * to_pitch, (const char*)from + row * from_pitch, width, kind);
  return error;
}
WARPWATCH_CALL(Memcpy2DAsync)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t = nullptr) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}
WARPWATCH_CALL(Memset)(void* to, int byte, size_t bytes) {
  if (is_bad_range(to, bytes)) return status(cudaErrorInvalidValue);
  if (bytes) memset(to, byte, bytes);
  return cudaSuccess;
}
WARPWATCH_CALL(MemsetAsync)(void* to, int byte, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(to, byte, bytes);
}
WARPWATCH_CALL(Memset2D)(void* to, size_t pitch, int byte, size_t width, size_t height) {
  cudaError_t error = status(width > pitch ? cudaErrorInvalidValue : cudaSuccess);
  for (size_t row = 0; row < height && !error; ++row) error = cudaMemset((char*)to + row * pitch, byte, width);
  return error;
}
WARPWATCH_CALL(Memset2DAsync)(void* to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t = nullptr) {
  return cudaMemset2D(to, pitch, byte, width, height);
}

// __device__ and __constant__ variables. A symbol is the variable itself, or its address as a temporary.
template <class T> WARPWATCH_CALL(GetSymbolSize)(size_t* bytes, const T&) { return answer(bytes, sizeof(T)); }
template <class T> WARPWATCH_CALL(GetSymbolAddress)(void** address, T&& symbol) {
  if constexpr (std::is_lvalue_reference_v<T>) return answer(address, (void*)&symbol);
  else return answer(address, (void*)symbol);
}
template <class T>
WARPWATCH_CALL(MemcpyToSymbol)(T&& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  if (std::is_lvalue_reference_v<T> && offset + bytes > sizeof(T)) return status(cudaErrorInvalidValue);
  void* address;
  cudaGetSymbolAddress(&address, static_cast<T&&>(symbol));
  return cudaMemcpy((char*)address + offset, from, bytes, kind);
}
template <class T>
WARPWATCH_CALL(MemcpyFromSymbol)(void* to, T&& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  if (std::is_lvalue_reference_v<T> && offset + bytes > sizeof(T)) return status(cudaErrorInvalidValue);
  void* address;
  cudaGetSymbolAddress(&address, static_cast<T&&>(symbol));
  return cudaMemcpy(to, (char*)address + offset, bytes, kind);
}
template <class T>
WARPWATCH_CALL(MemcpyToSymbolAsync)(T&& symbol, const void* from, size_t bytes, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t = nullptr) {
  return cudaMemcpyToSymbol(static_cast<T&&>(symbol), from, bytes, offset, kind);
}
template <class T>
WARPWATCH_CALL(MemcpyFromSymbolAsync)(void* to, T&& symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t = nullptr) {
  return cudaMemcpyFromSymbol(to, static_cast<T&&>(symbol), bytes, offset, kind);
}

// Streams and events
WARPWATCH_CALL(StreamCreateWithFlags)(cudaStream_t* stream, unsigned flags) {
  return answer(stream, new WARPWATCH_STREAM{flags});
}
WARPWATCH_CALL(StreamCreate)(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
WARPWATCH_CALL(StreamCreateWithPriority)(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
WARPWATCH_CALL(StreamDestroy)(cudaStream_t stream) {
  if (!stream) return status(cudaErrorInvalidResourceHandle);
  delete stream;
  return cudaSuccess;
}
WARPWATCH_CALL(StreamSynchronize)(cudaStream_t) { return cudaSuccess; }
WARPWATCH_CALL(StreamQuery)(cudaStream_t) { return cudaSuccess; }
WARPWATCH_CALL(LaunchHostFunc)(cudaStream_t, void (*function)(void*), void* data) {
  return function(data), cudaSuccess;
}
WARPWATCH_CALL(EventCreateWithFlags)(cudaEvent_t* event, unsigned flags) {
  return answer(event, new WARPWATCH_EVENT{flags, 0});
}
WARPWATCH_CALL(EventCreate)(cudaEvent_t* event, unsigned flags = 0) { return cudaEventCreateWithFlags(event, flags); }
WARPWATCH_CALL(EventQuery)(cudaEvent_t event) { return status(event ? cudaSuccess : cudaErrorInvalidResourceHandle); }
WARPWATCH_CALL(EventSynchronize)(cudaEvent_t event) { return cudaEventQuery(event); }
WARPWATCH_CALL(StreamWaitEvent)(cudaStream_t, cudaEvent_t event, unsigned = 0) { return cudaEventQuery(event); }
WARPWATCH_CALL(EventDestroy)(cudaEvent_t event) {
  cudaError_t error = cudaEventQuery(event);
  delete event;
  return error;
}
WARPWATCH_CALL(EventRecord)(cudaEvent_t event, cudaStream_t = nullptr) {
  if (event) event->recorded_at = clock64();
  return cudaEventQuery(event);
}
WARPWATCH_CALL(EventElapsedTime)(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  if (!start || !stop || !start->recorded_at || !stop->recorded_at ||
      (start->flags | stop->flags) & cudaEventDisableTiming)
    return status(cudaErrorInvalidResourceHandle);
  return answer(milliseconds, float(stop->recorded_at - start->recorded_at) * 1e-6f);
}

// Kernels
template <class Kernel> WARPWATCH_CALL(FuncSetCacheConfig)(Kernel*, cudaFuncCache) { return cudaSuccess; }
template <class Kernel> WARPWATCH_CALL(FuncSetAttribute)(Kernel* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  return status(allow_dynamic_shared((const void*)kernel, value));
}
template <class Kernel> WARPWATCH_CALL(FuncGetAttributes)(cudaFuncAttributes* attributes, Kernel* kernel) {
  int version = WARPWATCH_EMULATED_MAJOR * 10 + WARPWATCH_EMULATED_MINOR;
  return answer(attributes, {0, 0, 0, 1024, 32, version, version, int(dynamic_shared_allowed((const void*)kernel))});
}
template <class Kernel>
WARPWATCH_CALL(OccupancyMaxActiveBlocksPerMultiprocessor)(int* blocks, Kernel, int threads, size_t shared_bytes) {
  if (threads < 1) return status(cudaErrorInvalidValue);
  int by_threads = threads > 1024 ? 0 : min(32, 2048 / ((threads + warpSize - 1) / warpSize * warpSize));
  return answer(blocks,
                shared_bytes ? min(by_threads, int(WARPWATCH_EMULATED_SHARED_OPT_IN / shared_bytes)) : by_threads);
}
// 128 threads are within nearly every kernel's __launch_bounds__, which are not known before a launch.
template <class Kernel>
WARPWATCH_CALL(OccupancyMaxPotentialBlockSize)(int* blocks, int* threads, Kernel, size_t = 0, int limit = 0) {
  answer(blocks, 2048 / 128 * cudaDeviceProp().multiProcessorCount);
  return answer(threads, limit > 0 ? min(limit, 128) : 128);
}
template <class Kernel>
WARPWATCH_CALL(LaunchKernel)(Kernel* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes = 0,
                             cudaStream_t = nullptr) {
  static_assert(std::is_function_v<Kernel>, "the emulator lacks launches through a void*. Pass the kernel itself");
  int earlier_error = cudaGetLastError();
  Configuration configuration(grid, block, shared_bytes);
  call_unpacked(kernel, arguments);
  cudaError_t error = cudaPeekAtLastError();
  if (!error) last_error() = earlier_error;
  return error;
}

}  // namespace warpwatch_emulator::api
using namespace warpwatch_emulator::api;
