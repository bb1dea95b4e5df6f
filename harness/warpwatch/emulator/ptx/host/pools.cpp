// Stream-ordered memory. A pool keeps its settings and its counts, and no memory: each allocation from it is fresh.
#include "graph.h"

struct CUmemPoolHandle_st {
  // By cudaMemPoolAttr. The first three are ints to the caller.
  uint64_t attributes[cudaMemPoolAttrUsedMemHigh + 1] = {0, 1, 1, 1};

  void count(int64_t change) {
    for (int current : {cudaMemPoolAttrReservedMemCurrent, cudaMemPoolAttrUsedMemCurrent})
      attributes[current + 1] = std::max(attributes[current + 1], attributes[current] += change);
  }
};

namespace warpwatch_host {

using Pools = Handles<CUmemPoolHandle_st>;
static CUmemPoolHandle_st default_pool;
static cudaMemPool_t current_pool = &default_pool;
static auto& pooled = lasting<std::map<void*, std::pair<cudaMemPool_t, size_t>>>();

static bool is_pool(cudaMemPool_t pool) { return pool == &default_pool || Pools::has(pool); }
static bool is_pool_attribute(int attribute) { return attribute > 0 && attribute <= cudaMemPoolAttrUsedMemHigh; }

}  // namespace warpwatch_host

API cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  REQUIRE(!device, cudaErrorInvalidDevice);
  return answer(pool, &default_pool);
}
API cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  REQUIRE(!device, cudaErrorInvalidDevice);
  return answer(pool, current_pool);
}
API cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  REQUIRE(!device, cudaErrorInvalidDevice);
  REQUIRE(is_pool(pool), cudaErrorInvalidValue);
  return answer(&current_pool, pool);
}
API cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* wanted) {
  REQUIRE(pool && wanted, cudaErrorInvalidValue);
  return answer(pool, Pools::add(new CUmemPoolHandle_st));
}
API cudaMemPoolDestroy(cudaMemPool_t pool) {
  REQUIRE(Pools::destroy(pool), cudaErrorInvalidValue);
  if (pool == current_pool) current_pool = &default_pool;
  return cudaSuccess;
}
API cudaMemPoolTrimTo(cudaMemPool_t pool, size_t) { return status(is_pool(pool) ? 0 : cudaErrorInvalidValue); }
API cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc*, size_t) { return cudaMemPoolTrimTo(pool, 0); }
API cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t pool, cudaMemLocation*) {
  REQUIRE(is_pool(pool), cudaErrorInvalidValue);
  return answer(flags, cudaMemAccessFlagsProtReadWrite);
}

API cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  REQUIRE(is_pool(pool) && value && is_pool_attribute(attribute), cudaErrorInvalidValue);
  uint64_t wanted =
      attribute < cudaMemPoolAttrReleaseThreshold ? *static_cast<int*>(value) : *static_cast<uint64_t*>(value);
  if (attribute <= cudaMemPoolAttrReleaseThreshold) return answer(&pool->attributes[attribute], wanted);
  // Of the counts, only a peak can be set, and only back.
  REQUIRE(!wanted && (attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh),
          cudaErrorInvalidValue);
  return answer(&pool->attributes[attribute], pool->attributes[attribute - 1]);
}
API cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  REQUIRE(is_pool(pool) && is_pool_attribute(attribute), cudaErrorInvalidValue);
  if (attribute < cudaMemPoolAttrReleaseThreshold) return answer(static_cast<int*>(value), pool->attributes[attribute]);
  return answer(static_cast<uint64_t*>(value), pool->attributes[attribute]);
}

API cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t handle) {
  Locked locked;
  CUstream_st* stream = stream_of(handle);
  REQUIRE(stream, cudaErrorInvalidResourceHandle);
  REQUIRE(pointer && is_pool(pool), cudaErrorInvalidValue);
  if (stream->capture && bytes) {
    Work work;
    TRY(allocation_work(work, bytes));
    *pointer = work.memory->address;
    return submit(handle, work);
  }
  TRY(runtime::allocate(pointer, bytes, Memory::stream_ordered));
  if (bytes) pooled[*pointer] = {pool, bytes}, pool->count(bytes);
  return cudaSuccess;
}
API cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return cudaMallocFromPoolAsync(pointer, bytes, current_pool, stream);
}

API cudaFreeAsync(void* pointer, cudaStream_t handle) {
  Locked locked;
  CUstream_st* stream = stream_of(handle);
  REQUIRE(stream, cudaErrorInvalidResourceHandle);
  if (stream->capture && pointer) {
    Work work;
    TRY(free_work(work, pointer));
    return submit(handle, work);
  }
  leave_pool(pointer);
  return free_graph_memory(pointer) ? cudaSuccess : status(runtime::release(pointer, false));
}

void warpwatch_host::leave_pool(void* pointer) {
  Locked locked;
  auto found = pooled.extract(pointer);
  if (found && is_pool(found.mapped().first)) found.mapped().first->count(-int64_t(found.mapped().second));
}
