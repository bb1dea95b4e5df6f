// Allocating memory of every kind but arrays, and asking what a pointer is.
#include <dlfcn.h>

#include "graph.h"

namespace warpwatch_host {

static auto& registered_ranges = lasting<std::map<const void*, size_t>>();
static auto& host_flags = lasting<std::map<const void*, unsigned>>();

bool is_bad_range(const void* start, size_t bytes) {
  return bytes && (!start || runtime::overruns_allocation(start, bytes));
}

// The host writes such memory with no call, so it counts as written from the start.
static cudaError_t allocate_shared_with_host(void** pointer, size_t bytes, Memory kind) {
  TRY(runtime::allocate(pointer, bytes, kind));
  return device::mark_written(*pointer, bytes), cudaSuccess;
}

static cudaError_t check_managed(const void* start, size_t bytes) {
  bool is_managed = runtime::memory_kind(start) == Memory::managed || is_in_variable(start);
  return status(is_managed && bytes && !is_bad_range(start, bytes) ? cudaSuccess : cudaErrorInvalidValue);
}

static cudaMemoryType type_of(const void* pointer) {
  switch (runtime::memory_kind(pointer)) {
    case Memory::host: return cudaMemoryTypeHost;
    case Memory::managed: return cudaMemoryTypeManaged;
    case Memory::none: break;
    default: return cudaMemoryTypeDevice;
  }
  // In Python, other memory may be the harness's arrays, which stand for the device's.
  static const bool is_in_python = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
  return pointer && (is_in_python || is_in_variable(pointer)) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
}

}  // namespace warpwatch_host

API cudaMalloc(void** pointer, size_t bytes) { return status(runtime::allocate(pointer, bytes, Memory::device)); }
API cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  REQUIRE(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost, cudaErrorInvalidValue);
  return allocate_shared_with_host(pointer, bytes, Memory::managed);
}
API cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  TRY(allocate_shared_with_host(pointer, bytes, Memory::host));
  return Locked(), host_flags[*pointer] = flags, cudaSuccess;
}
API cudaMallocHost(void** pointer, size_t bytes) { return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault); }

API cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  size_t alignment = properties().textureAlignment, bytes;
  TRY(answer(pitch, (width + alignment - 1) / alignment * alignment));
  REQUIRE(*pitch >= width && !__builtin_mul_overflow(*pitch, height, &bytes), cudaErrorMemoryAllocation);
  return cudaMalloc(pointer, bytes);
}
API cudaMalloc3D(cudaPitchedPtr* rows, cudaExtent extent) {
  TRY(answer(rows, cudaPitchedPtr{nullptr, 0, extent.width, extent.height}));
  return cudaMallocPitch(&rows->ptr, &rows->pitch, extent.width, extent.height * extent.depth);
}

API cudaFree(void* pointer) {
  REQUIRE(runtime::memory_kind(pointer) != Memory::host, cudaErrorInvalidValue);
  leave_pool(pointer);
  return free_graph_memory(pointer) ? cudaSuccess : status(runtime::release(pointer, true));
}
API cudaFreeHost(void* pointer) {
  REQUIRE(!pointer || runtime::memory_kind(pointer) == Memory::host, cudaErrorInvalidValue);
  Locked(), host_flags.erase(pointer);
  return status(runtime::release(pointer, true));
}

API cudaHostRegister(void* start, size_t bytes, unsigned) {
  Locked locked;
  REQUIRE(start && bytes, cudaErrorInvalidValue);
  for (const auto& [other, size] : registered_ranges)
    REQUIRE(uintptr_t(start) >= uintptr_t(other) + size || uintptr_t(other) >= uintptr_t(start) + bytes,
            cudaErrorHostMemoryAlreadyRegistered);
  REQUIRE(runtime::memory_kind(start) == Memory::none, cudaErrorInvalidValue);
  registered_ranges[start] = bytes;
  return runtime::pin(start, bytes), cudaSuccess;
}
API cudaHostUnregister(void* start) {
  Locked locked;
  REQUIRE(registered_ranges.erase(start), cudaErrorHostMemoryNotRegistered);
  return runtime::unpin(start), cudaSuccess;
}
API cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  Memory kind = runtime::memory_kind(on_host);
  REQUIRE(!flags && (kind == Memory::host || kind == Memory::managed), cudaErrorInvalidValue);
  return answer(on_device, on_host);
}
API cudaHostGetFlags(unsigned* flags, void* pointer) {
  Locked locked;
  REQUIRE(host_flags.count(pointer), cudaErrorInvalidValue);
  return answer(flags, host_flags[pointer] | cudaHostAllocMapped);
}

API cudaMemGetInfo(size_t* free, size_t* total) {
  offer(free, runtime::device_memory_bytes), offer(total, runtime::device_memory_bytes);
  return cudaSuccess;
}

API cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  cudaPointerAttributes found{type_of(pointer)};
  bool is_known = found.type != cudaMemoryTypeUnregistered;
  found.device = is_known ? 0 : cudaInvalidDeviceId;
  found.devicePointer = is_known ? const_cast<void*>(pointer) : nullptr;
  found.hostPointer = found.type == cudaMemoryTypeDevice ? nullptr : const_cast<void*>(pointer);
  return answer(attributes, found);
}

// Managed memory never moves, so advice has only to be valid.
API cudaStreamAttachMemAsync(cudaStream_t, void* start, size_t, unsigned) { return check_managed(start, 1); }
#if CUDART_VERSION < 13000
API cudaMemPrefetchAsync(const void* start, size_t bytes, int, cudaStream_t) { return check_managed(start, bytes); }
API cudaMemAdvise(const void* start, size_t bytes, cudaMemoryAdvise, int) { return check_managed(start, bytes); }
#define cudaMemPrefetchAsync cudaMemPrefetchAsync_v2
#define cudaMemAdvise cudaMemAdvise_v2
#endif
API cudaMemPrefetchAsync(const void* start, size_t bytes, cudaMemLocation, unsigned, cudaStream_t) {
  return check_managed(start, bytes);
}
API cudaMemAdvise(const void* start, size_t bytes, cudaMemoryAdvise, cudaMemLocation) {
  return check_managed(start, bytes);
}
