// Fills.
#include "host.h"

namespace warpwatch_host {

cudaError_t fill_work(Work& work, const cudaMemsetParams* fill) {
  REQUIRE(fill && (fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4), cudaErrorInvalidValue);
  if (size_t bytes = fill->width * fill->elementSize; bytes && fill->height) {
    REQUIRE(fill->height == 1 || bytes <= fill->pitch, cudaErrorInvalidValue);
    REQUIRE(!is_bad_range(fill->dst, (fill->height - 1) * fill->pitch + bytes), cudaErrorInvalidValue);
  }
  work.type = cudaGraphNodeTypeMemset, work.fill = *fill;
  return cudaSuccess;
}

void run_fill(const cudaMemsetParams& fill) {
  size_t bytes = fill.width * fill.elementSize;
  if (!bytes || !fill.height) return;
  for (size_t y = 0; y < fill.height; ++y) {
    char* row = static_cast<char*>(fill.dst) + y * fill.pitch;
    if (fill.elementSize == 1) memset(row, fill.value, bytes);
    else for (size_t at = 0; at < bytes; at += fill.elementSize) memcpy(row + at, &fill.value, fill.elementSize);
    device::mark_written(row, bytes);
  }
  runtime::note_fill();
  device::count_transfer(fill.dst, nullptr, bytes * fill.height, false);
}

}  // namespace warpwatch_host

API cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t stream) {
  cudaMemsetParams fill{to, pitch, unsigned(byte & 0xFF), 1, width, height};
  Work work;
  TRY(fill_work(work, &fill));
  return submit(stream, work);
}
API cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, byte, bytes, 1, stream);
}
API cudaMemset3DAsync(cudaPitchedPtr to, int byte, cudaExtent size, cudaStream_t stream) {
  if (size.height == to.ysize)
    return cudaMemset2DAsync(to.ptr, to.pitch, byte, size.width, size.height * size.depth, stream);
  REQUIRE(size.depth <= 1 || size.height < to.ysize, cudaErrorInvalidValue);
  for (size_t z = 0; z < size.depth; ++z)
    TRY(cudaMemset2DAsync(static_cast<char*>(to.ptr) + z * to.pitch * to.ysize, to.pitch, byte, size.width, size.height,
                          stream));
  return cudaSuccess;
}

// A fill of device memory does not make the host wait, with Async in its name or without.
API cudaMemset(void* to, int byte, size_t bytes) { return cudaMemsetAsync(to, byte, bytes, nullptr); }
API cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, byte, width, height, nullptr);
}
API cudaMemset3D(cudaPitchedPtr to, int byte, cudaExtent size) { return cudaMemset3DAsync(to, byte, size, nullptr); }
