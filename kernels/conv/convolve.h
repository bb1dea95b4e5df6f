// Convolution as an implicit product: output[pixel, filter] = epilogue(sum over k of patches[pixel, k] *
// weights[filter, k]).
#pragma once

#include "conv/patches.h"
#include "conv/warpgroup.h"
#include "product/schedules.h"
#include "product/tiled.h"

namespace kernels {

struct Convolution {
  Geometry shape;
  const Half* input;
  const Half* weights;
  Epilogue<Half> epilogue;
};

inline Obstacles obstacles_to(const Convolution& conv) {
  Obstacles obstacles;
  obstacles.small_batch = "convolution has no small-batch schedule";
  obstacles.warpgroup = warpgroup_obstacle(conv.shape, conv.input, conv.weights, conv.epilogue);
  return obstacles;
}

inline int convolve(const Convolution& conv, int schedule, const Obstacles& obstacles, kernels_stream stream) {
  const Extents extents = conv.shape.extents();
  KERNELS_TRY(settle_schedule(&schedule, extents.m, obstacles));
  if (extents.has_no_output()) return KERNELS_OK;
  if (schedule == KERNELS_WARPGROUP)
    return start_warpgroup(conv.shape, conv.input, conv.weights, conv.epilogue, stream);
  const Patches patches = {conv.input, conv.shape, gather_for(conv.shape)};
  const Matrix<Half> weights = {conv.weights, extents.n, extents.k, extents.k};
  if (schedule == KERNELS_TENSOR_CORE)
    return start_tiled<FragmentSums>(extents, patches, weights, conv.epilogue, stream);
  return start_tiled<ScalarSums<Half>>(extents, patches, weights, conv.epilogue, stream);
}

}  // namespace kernels
