// Matmul on the warpgroup schedule (hopper/product.h). Operands with unaligned rows are repacked first.
#include "matmul/warpgroup.h"

#if KERNELS_HOPPER

#include "hopper/product.h"
#include "matmul/repack.h"

namespace kernels {

struct MatrixOperands {
  static constexpr bool kFused = false;
  CUtensorMap left, right;

  struct Cursor {
    int depth = 0, plane, row;

    __device__ Cursor(const MatrixOperands&, const hopper::Tile& tile) : plane(tile.batch), row(tile.row) {}
    __device__ void copy_left(const MatrixOperands& operands, uint32_t target, hopper::Barrier landed) const {
      hopper::copy_box(target, operands.left, {depth, row, plane}, landed);
    }
    __device__ void advance(const MatrixOperands&) { depth += hopper::kStepDepth; }
  };
};

struct RepackPlan {
  int pitch;
  int64_t x, w, bytes;

  explicit RepackPlan(const Extents& extents) : pitch(round_up(extents.k, hopper::kStepDepth)) {
    WorkspaceLayout layout;
    x = layout.add(int64_t(extents.batch) * extents.m * pitch);
    w = layout.add(int64_t(extents.batch) * extents.n * pitch);
    bytes = layout.bytes();
  }
};

int64_t warpgroup_workspace_bytes(const Extents& extents) {
  return extents.k % kPacketSize<Half> == 0 ? 0 : RepackPlan(extents).bytes;
}

const char* warpgroup_obstacle(const Extents& extents, const Matrix<Half>& x, const Matrix<Half>& w,
                               const Workspace& workspace) {
  if (const char* obstacle = hopper_obstacle()) return obstacle;
  if (const char* obstacle = hopper::tiling_obstacle(extents)) return obstacle;
  const bool is_readable = (x.has_aligned_rows() && w.has_aligned_rows()) || workspace.holds(RepackPlan(extents).bytes);
  return is_readable ? nullptr
                     : "the warpgroup schedule needs rows aligned to 16 bytes, or a workspace to copy them to";
}

inline int map_matrix(CUtensorMap* map, const Matrix<Half>& matrix, int batch, int box_rows) {
  const int64_t plane = int64_t(matrix.rows) * matrix.pitch;
  return hopper::map_boxes(map, {matrix.values, matrix.columns, matrix.rows, batch, matrix.pitch, plane}, box_rows);
}

int start_warpgroup(const Extents& extents, const Matrix<Half>& given_x, const Matrix<Half>& given_w,
                    const Epilogue<Half>& epilogue, const Workspace& workspace, kernels_stream stream) {
  const bool repacks = !given_x.has_aligned_rows() || !given_w.has_aligned_rows();
  const RepackPlan plan(extents);
  const Matrix<Half> x = repacks ? Matrix<Half>{workspace.at(plan.x), extents.m, extents.k, plan.pitch} : given_x;
  const Matrix<Half> w = repacks ? Matrix<Half>{workspace.at(plan.w), extents.n, extents.k, plan.pitch} : given_w;

  Device device;
  KERNELS_TRY(current_device(&device));
  const hopper::Tiling tiling =
      hopper::choose_tiling(extents, ceil_div(extents.k, hopper::kStepDepth), device.multiprocessors);
  MatrixOperands operands;
  KERNELS_TRY(map_matrix(&operands.left, x, extents.batch, tiling.left_rows));
  KERNELS_TRY(map_matrix(&operands.right, w, extents.batch, tiling.columns));
  if (repacks) {
    const int64_t batch = extents.batch;
    KERNELS_TRY(hopper::repack({given_x.values, workspace.at(plan.x), batch * extents.m},
                               {given_w.values, workspace.at(plan.w), batch * extents.n}, extents.k, plan.pitch,
                               stream));
  }
  return hopper::start_product(operands, tiling, extents, epilogue, repacks, stream);
}

}  // namespace kernels

#endif
