// The entrance to the warpgroup schedule, which is compiled beside the rest, and only for sm_90a.
#pragma once

#include "hopper/availability.h"
#include "product/workspace.h"

namespace kernels {

#if KERNELS_HOPPER

int64_t warpgroup_workspace_bytes(const Extents& extents);

// Null if the schedule can serve this call.
const char* warpgroup_obstacle(const Extents& extents, const Matrix<Half>& x, const Matrix<Half>& w,
                               const Workspace& workspace);

int start_warpgroup(const Extents& extents, const Matrix<Half>& x, const Matrix<Half>& w,
                    const Epilogue<Half>& epilogue, const Workspace& workspace, kernels_stream stream);

#else

inline int64_t warpgroup_workspace_bytes(const Extents&) { return 0; }

inline const char* warpgroup_obstacle(const Extents&, const Matrix<Half>&, const Matrix<Half>&, const Workspace&) {
  return hopper_obstacle();
}

inline int start_warpgroup(const Extents&, const Matrix<Half>&, const Matrix<Half>&, const Epilogue<Half>&,
                           const Workspace&, kernels_stream) {
  return fail(KERNELS_UNSUPPORTED, "%s", hopper_obstacle());
}

#endif

}  // namespace kernels
