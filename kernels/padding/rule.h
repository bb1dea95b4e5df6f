// TVM's rule for padding a product to a shape that fp16 tensor cores take (its pull request 7147).
#pragma once

#include "product/problem.h"
#include "product/schedules.h"

namespace kernels {

struct PaddedShape {
  int m, k, n;
  bool fits_tensor_cores;

  // The rule supposes that tensor cores serve the shapes that fit them, and no others.
  void add_to(Obstacles* obstacles) const {
    if (fits_tensor_cores) {
      obstacles->small_batch = "the shape fits tensor cores";
    } else {
      obstacles->tensor_core = obstacles->warpgroup = "the shape does not fit tensor cores";
    }
  }
};

inline int pad_for_tensor_cores(int m, int k, int n, double max_extra_work, PaddedShape* padded) {
  KERNELS_REQUIRE(max_extra_work >= 0, "max_extra_work is %g, but must be 0 or more", max_extra_work);
  constexpr int kMultiples[][3] = {{16, 16, 16}, {32, 16, 8}, {8, 16, 32}};
  const double work = double(m) * k * n;
  double least_extra = -1;
  for (const auto& multiple : kMultiples) {
    const PaddedShape candidate = {round_up(m, multiple[0]), round_up(k, multiple[1]), round_up(n, multiple[2]), true};
    const double extra = double(candidate.m) * candidate.k * candidate.n - work;
    if (least_extra < 0 || extra < least_extra) {
      least_extra = extra;
      *padded = candidate;
    }
  }
  if (least_extra == 0 || least_extra > max_extra_work * work) *padded = {m, k, n, least_extra == 0};
  return KERNELS_OK;
}

}  // namespace kernels
