// Matmul by TVM's padding rule: append zeros to the operands, multiply on tensor cores, and slice the result back.
#pragma once

#include "matmul/multiply.h"
#include "padding/resize.h"
#include "padding/rule.h"

namespace kernels {

// Where the padded copies lie in the workspace. An array whose shape does not change has none.
struct PaddedMatmulPlan {
  static constexpr int64_t kInPlace = -1;
  int64_t x, w, bias, y, bytes;

  PaddedMatmulPlan(const Extents& extents, const PaddedShape& padded) {
    const bool m = padded.m != extents.m, k = padded.k != extents.k, n = padded.n != extents.n;
    const int64_t batch = extents.batch;
    WorkspaceLayout layout;
    x = m || k ? layout.add(batch * padded.m * padded.k) : kInPlace;
    w = n || k ? layout.add(batch * padded.n * padded.k) : kInPlace;
    bias = n ? layout.add(padded.n) : kInPlace;
    y = m || n ? layout.add(batch * padded.m * padded.n) : kInPlace;
    bytes = layout.bytes();
  }
};

inline int multiply_padded(const Matmul<Half>& original, const PaddedShape& shape, const Workspace& workspace,
                           kernels_stream stream) {
  const auto [batch, m, k, n] = original.extents;
  const PaddedMatmulPlan plan(original.extents, shape);
  KERNELS_TRY(workspace.require(plan.bytes));

  const auto pad = [&](const Half** array, int64_t offset, const Box& from, const Box& to) -> int {
    if (offset == plan.kInPlace || !*array) return KERNELS_OK;
    const Half* source = *array;
    *array = workspace.at(offset);
    return resize(source, from, workspace.at(offset), to, stream);
  };
  Matmul<Half> padded = original;
  padded.extents = {batch, shape.m, shape.k, shape.n};
  KERNELS_TRY(pad(&padded.x, plan.x, {batch, m, k}, {batch, shape.m, shape.k}));
  KERNELS_TRY(pad(&padded.w, plan.w, {batch, n, k}, {batch, shape.n, shape.k}));
  KERNELS_TRY(pad(&padded.bias, plan.bias, {1, 1, n}, {1, 1, shape.n}));
  if (plan.y != plan.kInPlace) padded.y = workspace.at(plan.y);

  Obstacles obstacles = obstacles_to(padded, {});
  shape.add_to(&obstacles);
  KERNELS_TRY(multiply(padded, KERNELS_AUTOMATIC, obstacles, {}, stream));
  if (plan.y == plan.kInPlace) return KERNELS_OK;
  return resize(padded.y, {batch, shape.m, shape.n}, original.y, {batch, m, n}, stream);
}

}  // namespace kernels
