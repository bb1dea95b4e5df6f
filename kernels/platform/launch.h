// Starting a kernel, and what the host must know about the device to do so.
#pragma once

#include "platform/errors.h"

namespace kernels {

struct Device {
  int warp_width;
  int multiprocessors;
};

inline int current_device(Device* device) {
#if KERNELS_AMD
  const auto width = hipDeviceAttributeWarpSize, count = hipDeviceAttributeMultiprocessorCount;
#else
  const auto width = cudaDevAttrWarpSize, count = cudaDevAttrMultiProcessorCount;
#endif
  int index = 0;
  KERNELS_TRY(status_of(GPU(GetDevice)(&index), "finding the device"));
  KERNELS_TRY(status_of(GPU(DeviceGetAttribute)(&device->warp_width, width, index), "reading the warp width"));
  return status_of(GPU(DeviceGetAttribute)(&device->multiprocessors, count, index), "counting multiprocessors");
}

struct Grid {
  dim3 blocks;
  dim3 threads;
  size_t shared_bytes = 0;
};

// Returns a status. An empty grid is no error: it starts nothing.
template <class... Parameters, class... Arguments>
int launch(void (*kernel)(Parameters...), const Grid& grid, kernels_stream stream, const Arguments&... arguments) {
  if (grid.blocks.x == 0 || grid.blocks.y == 0 || grid.blocks.z == 0) return KERNELS_OK;
#if KERNELS_PTX
  if (grid.shared_bytes > 48 * 1024) {
    const auto limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    KERNELS_TRY(status_of(cudaFuncSetAttribute(kernel, limit, int(grid.shared_bytes)), "reserving shared memory"));
  }
#endif
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, static_cast<Stream>(stream)>>>(arguments...);
  return status_of(GPU(GetLastError)(), "starting a kernel");
}

}  // namespace kernels
