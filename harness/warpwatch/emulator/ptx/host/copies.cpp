// Copies. Each is made a three-dimensional one, which is also how a graph holds it.
#include "graph.h"

namespace warpwatch_host {

// One end of a copy, in bytes.
struct End {
  char* start;
  size_t pitch, slice;
};

static End end_of(cudaArray_const_t array, const cudaPitchedPtr& memory, cudaPos at) {
  cudaPitchedPtr rows = array ? rows_of(array) : memory;
  size_t column = array ? at.x * element_bytes(array->format) : at.x, slice = rows.pitch * rows.ysize;
  return {static_cast<char*>(rows.ptr) + at.z * slice + at.y * rows.pitch + column, rows.pitch, slice};
}

// The extent counts elements if an array takes part, and otherwise bytes.
static size_t row_bytes(const cudaMemcpy3DParms& copy) {
  cudaArray_const_t array = copy.srcArray ? copy.srcArray : copy.dstArray;
  return copy.extent.width * (array ? element_bytes(array->format) : 1);
}

static cudaError_t check_end(const cudaMemcpy3DParms& copy, cudaArray_t array, const cudaPitchedPtr& memory,
                             cudaPos at) {
  const cudaExtent& size = copy.extent;
  if (array) {
    REQUIRE(!memory.ptr, cudaErrorInvalidValue);
    REQUIRE(Handles<cudaArray>::has(array), cudaErrorInvalidResourceHandle);
    cudaPitchedPtr rows = rows_of(array);
    REQUIRE(at.x * element_bytes(array->format) + row_bytes(copy) <= rows.pitch && at.y + size.height <= rows.ysize &&
                at.z + size.depth <= std::max<size_t>(array->extent.depth, 1), cudaErrorInvalidValue);
    return cudaSuccess;
  }
  REQUIRE(memory.ptr, cudaErrorInvalidValue);
  REQUIRE(row_bytes(copy) <= memory.pitch || size.height * size.depth == 1, cudaErrorInvalidPitchValue);
  REQUIRE(size.depth == 1 || at.y + size.height <= memory.ysize, cudaErrorInvalidValue);
  End end = end_of(nullptr, memory, at);
  size_t span = (size.depth - 1) * end.slice + (size.height - 1) * end.pitch + row_bytes(copy);
  return status(is_bad_range(end.start, span) ? cudaErrorInvalidValue : cudaSuccess);
}

static bool is_empty(cudaExtent size) { return !size.width || !size.height || !size.depth; }

cudaError_t copy_work(Work& work, const cudaMemcpy3DParms* copy) {
  REQUIRE(copy, cudaErrorInvalidValue);
  REQUIRE(unsigned(copy->kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  if (!is_empty(copy->extent)) {
    TRY(check_end(*copy, copy->srcArray, copy->srcPtr, copy->srcPos));
    TRY(check_end(*copy, copy->dstArray, copy->dstPtr, copy->dstPos));
  }
  work.type = cudaGraphNodeTypeMemcpy, work.copy = *copy;
  return cudaSuccess;
}

void run_copy(const cudaMemcpy3DParms& copy, bool is_async) {
  if (is_empty(copy.extent)) return;
  End to = end_of(copy.dstArray, copy.dstPtr, copy.dstPos), from = end_of(copy.srcArray, copy.srcPtr, copy.srcPos);
  size_t bytes = row_bytes(copy);
  for (size_t z = 0; z < copy.extent.depth; ++z)
    for (size_t y = 0; y < copy.extent.height; ++y) {
      char* row = to.start + z * to.slice + y * to.pitch;
      memmove(row, from.start + z * from.slice + y * from.pitch, bytes);
      device::mark_written(row, bytes);
    }
  runtime::note_copy(to.start, from.start, copy.kind, is_async);
  bool crosses_bus = copy.kind == cudaMemcpyHostToDevice || copy.kind == cudaMemcpyDeviceToHost;
  device::count_transfer(to.start, from.start, bytes * copy.extent.height * copy.extent.depth, crosses_bus);
}

cudaMemcpy3DParms rows_copy(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                            cudaMemcpyKind kind) {
  return {nullptr, {}, {const_cast<void*>(from), from_pitch, width, height},
          nullptr, {}, {to, to_pitch, width, height}, {width, height, 1}, kind};
}

cudaMemcpy3DParms row_copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return rows_copy(to, bytes, from, bytes, bytes, 1, kind);
}

cudaError_t symbol_copy(cudaMemcpy3DParms& copy, bool is_to_symbol, const void* symbol, const void* other, size_t bytes,
                        size_t offset, cudaMemcpyKind kind) {
  void* part;
  TRY(part_of_symbol(&part, symbol, offset, bytes));
  REQUIRE(kind != cudaMemcpyHostToHost && kind != (is_to_symbol ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice),
          cudaErrorInvalidMemcpyDirection);
  return answer(&copy, is_to_symbol ? row_copy(part, other, bytes, kind) : row_copy((void*)other, part, bytes, kind));
}

cudaError_t start_copy(const cudaMemcpy3DParms& copy, Queue queue) {
  Work work;
  TRY(copy_work(work, &copy));
  if (queue) return submit(*queue, work);
  TRY(refuse_beside_capture(&legacy_stream()));
  return run_copy(copy, false), cudaSuccess;
}

static cudaError_t copy_rows(const cudaMemcpy3DParms& copy, Queue queue) {
  REQUIRE(copy.extent.width <= std::min(copy.srcPtr.pitch, copy.dstPtr.pitch), cudaErrorInvalidPitchValue);
  return start_copy(copy, queue);
}

static cudaError_t copy_symbol(bool is_to_symbol, const void* symbol, const void* other, size_t bytes, size_t offset,
                               cudaMemcpyKind kind, Queue queue) {
  cudaMemcpy3DParms copy;
  TRY(symbol_copy(copy, is_to_symbol, symbol, other, bytes, offset, kind));
  return start_copy(copy, queue);
}

static cudaError_t copy_between_peers(const cudaMemcpy3DPeerParms* p, Queue queue) {
  REQUIRE(p, cudaErrorInvalidValue);
  REQUIRE(!p->srcDevice && !p->dstDevice, cudaErrorInvalidDevice);
  return start_copy({p->srcArray, p->srcPos, p->srcPtr, p->dstArray, p->dstPos, p->dstPtr, p->extent,
                     cudaMemcpyDeviceToDevice}, queue);
}

}  // namespace warpwatch_host

API cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return start_copy(row_copy(to, from, bytes, kind), at_once);
}
API cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return start_copy(row_copy(to, from, bytes, kind), stream);
}
API cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                 cudaMemcpyKind kind) {
  return copy_rows(rows_copy(to, to_pitch, from, from_pitch, width, height, kind), at_once);
}
API cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                      cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_rows(rows_copy(to, to_pitch, from, from_pitch, width, height, kind), stream);
}
API cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return copy ? start_copy(*copy, at_once) : status(cudaErrorInvalidValue);
}
API cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return copy ? start_copy(*copy, stream) : status(cudaErrorInvalidValue);
}

API cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t bytes) {
  REQUIRE(!to_device && !from_device, cudaErrorInvalidDevice);
  return cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice);
}
API cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t bytes, cudaStream_t stream) {
  REQUIRE(!to_device && !from_device, cudaErrorInvalidDevice);
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}
API cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* copy) { return copy_between_peers(copy, at_once); }
API cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* copy, cudaStream_t stream) {
  return copy_between_peers(copy, stream);
}

API cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return copy_symbol(true, symbol, from, bytes, offset, kind, at_once);
}
API cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return copy_symbol(false, symbol, to, bytes, offset, kind, at_once);
}
API cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy_symbol(true, symbol, from, bytes, offset, kind, stream);
}
API cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return copy_symbol(false, symbol, to, bytes, offset, kind, stream);
}
