// Whether the warpgroup schedule exists in this build, and can run on this device.
#pragma once

#include "platform/architecture.h"

#if KERNELS_PTX && defined(KERNELS_SM_90A)
#define KERNELS_HOPPER 1
#else
#define KERNELS_HOPPER 0
#endif

namespace kernels {

// Null if it can.
inline const char* hopper_obstacle() {
  if (!KERNELS_HOPPER) return "the warpgroup schedule needs nvcc and sm_90a";
  const char* architecture;
  const bool is_hopper = current_architecture(&architecture) == KERNELS_OK && strcmp(architecture, "sm_90") == 0;
  return is_hopper ? nullptr : "the warpgroup schedule needs a Hopper GPU";
}

}  // namespace kernels
