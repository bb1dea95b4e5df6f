// The entrance to the warpgroup schedule, which is compiled beside the rest, and only for sm_90a.
#pragma once

#include "conv/patches.h"
#include "hopper/availability.h"

namespace kernels {

#if KERNELS_HOPPER

// Null if the schedule can serve this call.
const char* warpgroup_obstacle(const Geometry& shape, const Half* input, const Half* weights,
                               const Epilogue<Half>& epilogue);

int start_warpgroup(const Geometry& shape, const Half* input, const Half* weights, const Epilogue<Half>& epilogue,
                    kernels_stream stream);

#else

inline const char* warpgroup_obstacle(const Geometry&, const Half*, const Half*, const Epilogue<Half>&) {
  return hopper_obstacle();
}

inline int start_warpgroup(const Geometry&, const Half*, const Half*, const Epilogue<Half>&, kernels_stream) {
  return fail(KERNELS_UNSUPPORTED, "%s", hopper_obstacle());
}

#endif

}  // namespace kernels
