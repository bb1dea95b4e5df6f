// Convolution on the warpgroup schedule (hopper/product.h).
//
// A step is 64 channels under one filter tap. The copy engine's im2col mode gathers them for 128 consecutive output
// pixels, across lines and images, and supplies the padding's zeros. Taps change faster than channels, so that a pixel
// under several taps is read again while it is still in L2.
#include "conv/warpgroup.h"

#if KERNELS_HOPPER

#include "hopper/product.h"

namespace kernels {

struct PatchOperands {
  static constexpr bool kFused = true;
  CUtensorMap left, right;
  Geometry shape;

  struct Cursor {
    int depth = 0, plane = 0;  // the channel and the tap
    int across = 0, down = 0;
    Geometry::Corner corner;

    __device__ Cursor(const PatchOperands& operands, const hopper::Tile& tile)
        : corner(operands.shape.corner(tile.row)) {}
    __device__ void copy_left(const PatchOperands& operands, uint32_t target, hopper::Barrier landed) const {
      hopper::copy_patches(target, operands.left, {depth, corner.x, corner.y, corner.image}, across, down, landed);
    }
    __device__ void advance(const PatchOperands& operands) {
      const Geometry& shape = operands.shape;
      ++plane, across += shape.dilation_width;
      if (across == shape.filter_width * shape.dilation_width) across = 0, down += shape.dilation_height;
      if (plane == shape.taps()) plane = 0, down = 0, depth += hopper::kStepDepth;
    }
  };
};

// How far the first tap's positions reach beyond the image, at their start and their end: in x, then in y.
struct Reach {
  int span[2], lower[2], upper[2];

  explicit Reach(const Geometry& shape)
      : span{(shape.filter_width - 1) * shape.dilation_width, (shape.filter_height - 1) * shape.dilation_height},
        lower{-shape.pad_left, -shape.pad_top},
        upper{shape.pad_right - span[0], shape.pad_bottom - span[1]} {}

  bool fits_a_byte(int axis) const {
    return lower[axis] >= -128 && upper[axis] >= -128 && upper[axis] < 128 && span[axis] < 256;
  }
};

const char* warpgroup_obstacle(const Geometry& shape, const Half* input, const Half* weights,
                               const Epilogue<Half>& epilogue) {
  if (const char* obstacle = hopper_obstacle()) return obstacle;
  if (const char* obstacle = hopper::tiling_obstacle(shape.extents())) return obstacle;
  if (const char* obstacle = hopper::residual_obstacle(shape.extents(), epilogue.residual)) return obstacle;
  if (shape.channels % kPacketSize<Half> || !is_aligned(input, sizeof(Packet)) ||
      !is_aligned(weights, sizeof(Packet))) {
    return "the warpgroup schedule needs every pixel and tap aligned to 16 bytes";
  }
  if (shape.height == 0 || shape.width == 0) return "the warpgroup schedule needs an image";
  const Reach reach(shape);
  const bool is_in_range =
      shape.stride_height <= 8 && shape.stride_width <= 8 && reach.fits_a_byte(0) && reach.fits_a_byte(1);
  return is_in_range ? nullptr : "the copy engine takes strides up to 8, and pads and filter spans up to 127";
}

inline int map_patches(CUtensorMap* map, const Geometry& shape, const Half* input, int pixels) {
  static const auto encode = hopper::driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  if (!encode) return hopper::encoding_status(CUDA_ERROR_NOT_FOUND);
  const cuuint64_t sizes[] = {cuuint64_t(shape.channels), cuuint64_t(shape.width), cuuint64_t(shape.height),
                              cuuint64_t(shape.batch)};
  const cuuint64_t pixel = shape.channels * sizeof(Half);
  const cuuint64_t strides[] = {pixel, pixel * shape.width, pixel * shape.width * shape.height};
  const cuuint32_t steps[] = {1, cuuint32_t(shape.stride_width), cuuint32_t(shape.stride_height), 1};
  const Reach reach(shape);
  return hopper::encoding_status(encode(map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4, const_cast<Half*>(input), sizes,
                                        strides, reach.lower, reach.upper, hopper::kStepDepth, pixels, steps,
                                        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

int start_warpgroup(const Geometry& shape, const Half* input, const Half* weights,
                    const Epilogue<Half>& epilogue, kernels_stream stream) {
  Device device;
  KERNELS_TRY(current_device(&device));
  const Extents extents = shape.extents();
  const int steps = shape.taps() * ceil_div(shape.channels, hopper::kStepDepth);
  const hopper::Tiling tiling = hopper::choose_tiling(extents, steps, device.multiprocessors);
  PatchOperands operands;
  operands.shape = shape;
  KERNELS_TRY(map_patches(&operands.left, shape, input, tiling.left_rows));
  const hopper::Planes taps = {weights, shape.channels, shape.filters, shape.taps(), extents.k, shape.channels};
  KERNELS_TRY(hopper::map_boxes(&operands.right, taps, tiling.columns));
  return hopper::start_product(operands, tiling, extents, epilogue, false, stream);
}

}  // namespace kernels

#endif
