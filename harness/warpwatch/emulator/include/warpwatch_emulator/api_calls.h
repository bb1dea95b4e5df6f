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
WARPWATCH_CALL(DeviceSynchronize)() { return note_wait(), cudaSuccess; }
WARPWATCH_CALL(DeviceReset)() { return cudaSuccess; }
WARPWATCH_CALL(DeviceSetCacheConfig)(cudaFuncCache) { return cudaSuccess; }
WARPWATCH_CALL(ProfilerStart)() { return cudaSuccess; }
WARPWATCH_CALL(ProfilerStop)() { return cudaSuccess; }
WARPWATCH_CALL(DeviceSetSharedMemConfig)(cudaSharedMemConfig) { return cudaSuccess; }
WARPWATCH_CALL(SetDeviceFlags)(unsigned) { return cudaSuccess; }
WARPWATCH_CALL(DeviceSetLimit)(cudaLimit limit, size_t value) {
  return answer(limit < 3 ? limits + limit : nullptr, value);
}
WARPWATCH_CALL(DeviceGetLimit)(size_t* value, cudaLimit limit) {
  return answer(limit < 3 ? value : nullptr, limits[limit % 3]);
}
WARPWATCH_CALL(DeviceGetStreamPriorityRange)(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = 0;
  return cudaSuccess;
}
// There is one device, which has no peer.
WARPWATCH_CALL(DeviceCanAccessPeer)(int* can, int device, int peer) {
  return device || peer ? status(cudaErrorInvalidDevice) : answer(can, 0);
}
WARPWATCH_CALL(DeviceEnablePeerAccess)(int, unsigned) { return status(cudaErrorInvalidDevice); }
WARPWATCH_CALL(DeviceDisablePeerAccess)(int) { return status(cudaErrorInvalidDevice); }
#if WARPWATCH_EMULATED_AMD
WARPWATCH_CALL(RuntimeGetVersion)(int* version) { return answer(version, WARPWATCH_SPELLED(12080, HIP_VERSION)); }
#else
WARPWATCH_CALL(RuntimeGetVersion)(int* version) { return answer(version, WARPWATCH_SPELLED(CUDART_VERSION, 60400000)); }
#endif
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
WARPWATCH_CALL(Free)(void* pointer) { return status(release(pointer, true)); }
WARPWATCH_CALL(FreeHost)(void* pointer) { return cudaFree(pointer); }
WARPWATCH_CALL(HostRegister)(void* start, size_t bytes, unsigned) { return pin(start, bytes), cudaSuccess; }
WARPWATCH_CALL(HostUnregister)(void* start) { return unpin(start), cudaSuccess; }
WARPWATCH_CALL(MemPrefetchAsync)(const void*, size_t, int, cudaStream_t = nullptr) { return cudaSuccess; }
WARPWATCH_CALL(MemAdvise)(const void*, size_t, cudaMemoryAdvise, int) { return cudaSuccess; }
WARPWATCH_CALL(StreamAttachMemAsync)(cudaStream_t, void*, size_t = 0, unsigned = 4) { return cudaSuccess; }
WARPWATCH_CALL(MemGetInfo)(size_t* free, size_t* total) {
  answer(free, device_memory_bytes);
  return answer(total, device_memory_bytes);
}
// Memory that the emulator did not allocate may be the harness's arrays, so it counts as the device's.
WARPWATCH_CALL(PointerGetAttributes)(cudaPointerAttributes* attributes, const void* pointer) {
  Memory kind = memory_kind(pointer);
  cudaMemoryType type = kind == Memory::host || kind == Memory::managed ? cudaMemoryType(kind) : cudaMemoryTypeDevice;
  return answer(attributes, {type, 0, (void*)pointer, type == cudaMemoryTypeDevice ? nullptr : (void*)pointer});
}

WARPWATCH_CALL(Memcpy)(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy_rows({to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, false);
}
WARPWATCH_CALL(MemcpyAsync)(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream = nullptr) {
  return copy_rows({to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, true, stream);
}
WARPWATCH_CALL(Memcpy2D)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return copy_rows({to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, false);
}
WARPWATCH_CALL(Memcpy2DAsync)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream = nullptr) {
  return copy_rows({to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, true, stream);
}
WARPWATCH_CALL(MemcpyPeerAsync)(void* to, int device, const void* from, int peer, size_t bytes,
                                cudaStream_t stream = nullptr) {
  return device || peer ? status(cudaErrorInvalidDevice)
                        : cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}
WARPWATCH_CALL(MemcpyPeer)(void* to, int device, const void* from, int peer, size_t bytes) {
  return cudaMemcpyPeerAsync(to, device, from, peer, bytes);
}
WARPWATCH_CALL(Memset2D)(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return fill_rows(to, pitch, byte, 1, width, height);
}
WARPWATCH_CALL(Memset)(void* to, int byte, size_t bytes) { return fill_rows(to, bytes, byte, 1, bytes, 1); }
WARPWATCH_CALL(MemsetAsync)(void* to, int byte, size_t bytes, cudaStream_t stream = nullptr) {
  return fill_rows(to, bytes, byte, 1, bytes, 1, stream);
}
WARPWATCH_CALL(Memset2DAsync)(void* to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t stream = nullptr) {
  return fill_rows(to, pitch, byte, 1, width, height, stream);
}

// Stream-ordered pools
WARPWATCH_CALL(DeviceGetDefaultMemPool)(cudaMemPool_t* pool, int) { return answer(pool, &default_pool); }
WARPWATCH_CALL(DeviceGetMemPool)(cudaMemPool_t* pool, int) { return answer(pool, current_pool); }
WARPWATCH_CALL(DeviceSetMemPool)(int, cudaMemPool_t pool) { return answer(pool ? &current_pool : nullptr, pool); }
WARPWATCH_CALL(MemPoolCreate)(cudaMemPool_t* pool, const cudaMemPoolProps*) { return answer(pool, new WARPWATCH_POOL); }
WARPWATCH_CALL(MemPoolDestroy)(cudaMemPool_t pool) {
  if (!pool || pool == &default_pool) return status(cudaErrorInvalidValue);
  if (pool == current_pool) current_pool = &default_pool;
  delete pool;
  return cudaSuccess;
}
WARPWATCH_CALL(MemPoolTrimTo)(cudaMemPool_t pool, size_t) { return status(pool ? cudaSuccess : cudaErrorInvalidValue); }
WARPWATCH_CALL(MemPoolSetAttribute)(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  if (!pool || !value) return status(cudaErrorInvalidValue);
  if (attribute == cudaMemPoolAttrReleaseThreshold) return answer(&pool->release_threshold, *(uint64_t*)value);
  return answer(&pool->reuses[attribute - 1], *(int*)value);
}
WARPWATCH_CALL(MemPoolGetAttribute)(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  if (!pool) return status(cudaErrorInvalidValue);
  if (attribute == cudaMemPoolAttrReleaseThreshold) return answer((uint64_t*)value, pool->release_threshold);
  return answer((int*)value, pool->reuses[attribute - 1]);
}
template <class T> WARPWATCH_CALL(MallocFromPoolAsync)(T** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t) {
  return status(pool ? allocate((void**)pointer, bytes, Memory::stream_ordered) : cudaErrorInvalidValue);
}
template <class T> WARPWATCH_CALL(MallocAsync)(T** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return cudaMallocFromPoolAsync(pointer, bytes, pool, stream);
}
template <class T> WARPWATCH_CALL(MallocAsync)(T** pointer, size_t bytes, cudaStream_t stream) {
  return cudaMallocFromPoolAsync(pointer, bytes, current_pool, stream);
}
WARPWATCH_CALL(FreeAsync)(void* pointer, cudaStream_t stream) {
  if (Capture* capture = capture_of(stream)) return capture->graph->freed.add(pointer), cudaSuccess;
  return status(release(pointer, false));
}

// __device__ and __constant__ variables
#define WARPWATCH_SYMBOL symbol_named_by(static_cast<T&&>(symbol))
template <class T> WARPWATCH_CALL(GetSymbolSize)(size_t* bytes, T&& symbol, Site site = {}) {
  Span found = WARPWATCH_SYMBOL;
  if (found.bytes == SIZE_MAX)
    fail(site, "the emulator lacks the size of a variable template or a member behind a pointer");
  return found.start ? answer(bytes, found.bytes) : status(cudaErrorInvalidSymbol);
}
template <class T> WARPWATCH_CALL(GetSymbolAddress)(void** address, T&& symbol) {
  Span found = WARPWATCH_SYMBOL;
  return found.start ? answer(address, found.start) : status(cudaErrorInvalidSymbol);
}
template <class T>
WARPWATCH_CALL(MemcpyToSymbol)(T&& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return copy_symbol(WARPWATCH_SYMBOL, offset, true, from, bytes, kind, false);
}
template <class T>
WARPWATCH_CALL(MemcpyFromSymbol)(void* to, T&& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return copy_symbol(WARPWATCH_SYMBOL, offset, false, to, bytes, kind, false);
}
template <class T>
WARPWATCH_CALL(MemcpyToSymbolAsync)(T&& symbol, const void* from, size_t bytes, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = nullptr) {
  return copy_symbol(WARPWATCH_SYMBOL, offset, true, from, bytes, kind, true, stream);
}
template <class T>
WARPWATCH_CALL(MemcpyFromSymbolAsync)(void* to, T&& symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = nullptr) {
  return copy_symbol(WARPWATCH_SYMBOL, offset, false, to, bytes, kind, true, stream);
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
WARPWATCH_CALL(StreamGetFlags)(cudaStream_t stream, unsigned* flags) {
  return answer(flags, stream ? stream->flags : 0);
}
WARPWATCH_CALL(StreamGetPriority)(cudaStream_t, int* priority) { return answer(priority, 0); }
WARPWATCH_CALL(StreamQuery)(cudaStream_t stream) { return refuse_in_capture(stream); }
WARPWATCH_CALL(StreamSynchronize)(cudaStream_t stream) { return note_wait(), refuse_in_capture(stream); }
WARPWATCH_CALL(LaunchHostFunc)(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return submit(stream, [=] { return function(data), cudaSuccess; });
}
WARPWATCH_CALL(StreamAddCallback)(cudaStream_t stream, cudaStreamCallback_t function, void* data, unsigned) {
  if (cudaError_t error = refuse_in_capture(stream)) return error;
  return function(stream, cudaSuccess, data), cudaSuccess;
}
WARPWATCH_CALL(EventCreateWithFlags)(cudaEvent_t* event, unsigned flags) {
  return answer(event, new WARPWATCH_EVENT{flags, 0, nullptr});
}
WARPWATCH_CALL(EventCreate)(cudaEvent_t* event, unsigned flags = 0) { return cudaEventCreateWithFlags(event, flags); }
WARPWATCH_CALL(EventQuery)(cudaEvent_t event) { return status(event ? cudaSuccess : cudaErrorInvalidResourceHandle); }
WARPWATCH_CALL(EventSynchronize)(cudaEvent_t event) { return note_wait(), cudaEventQuery(event); }
WARPWATCH_CALL(StreamWaitEvent)(cudaStream_t stream, cudaEvent_t event, unsigned = 0) {
  Capture* capture = event && event->captured_on ? capture_of(event->captured_on) : nullptr;
  if (capture && stream && !capture_of(stream)) captures.add({stream, capture->graph, false});
  return cudaEventQuery(event);
}
WARPWATCH_CALL(EventDestroy)(cudaEvent_t event) {
  cudaError_t error = cudaEventQuery(event);
  delete event;
  return error;
}
WARPWATCH_CALL(EventRecord)(cudaEvent_t event, cudaStream_t stream = nullptr) {
  if (event) event->captured_on = capture_of(stream) ? stream : nullptr;
  if (event && !event->captured_on) event->recorded_at = clock64();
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
  constexpr int width = WARPWATCH_EMULATED_WARP_SIZE;
  int by_threads = threads > 1024 ? 0 : min(32, 2048 / ((threads + width - 1) / width * width));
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
                             cudaStream_t stream = nullptr) {
  static_assert(std::is_function_v<Kernel>, "the emulator lacks launches through a void*. Pass the kernel itself");
  return launch_unpacked(kernel, grid, block, arguments, shared_bytes, stream);
}
template <class Kernel>
WARPWATCH_CALL(LaunchCooperativeKernel)(Kernel* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  static_assert(std::is_function_v<Kernel>, "the emulator lacks launches through a void*. Pass the kernel itself");
  return launch_unpacked(kernel, grid, block, arguments, shared_bytes, stream, true);
}

}  // namespace warpwatch_emulator::api
using namespace warpwatch_emulator::api;
