// The current device's architecture, by the name that compilers use: "sm_90", "gfx90a".
#pragma once

#include <string.h>

#include "platform/errors.h"

namespace kernels {

// The name stays valid until this thread asks about another device.
inline int current_architecture(const char** name) {
  // Remembered because reading a device's properties takes longer than a small kernel.
  static thread_local int known_index = -1;
  static thread_local char known_name[32];
  int index = 0;
  KERNELS_TRY(status_of(GPU(GetDevice)(&index), "finding the device"));
  if (index != known_index) {
#if KERNELS_AMD
    hipDeviceProp_t device;
    KERNELS_TRY(status_of(hipGetDeviceProperties(&device, index), "reading the device's properties"));
    snprintf(known_name, sizeof known_name, "%.*s", int(strcspn(device.gcnArchName, ":")), device.gcnArchName);
#else
    cudaDeviceProp device;
    KERNELS_TRY(status_of(cudaGetDeviceProperties(&device, index), "reading the device's properties"));
    snprintf(known_name, sizeof known_name, "sm_%d%d", device.major, device.minor);
#endif
    known_index = index;
  }
  *name = known_name;
  return KERNELS_OK;
}

}  // namespace kernels
