// The small-batch schedule: y[b, m, n] = sum over k of x[b, m, k] * w[b, n, k], plus bias[n], for few rows m.
//
// The time goes into reading w once. A warp owns one row of w and up to four rows of x. Its lanes sum interleaved
// packets of k, with many loads in flight, and then reduce across the warp.
#pragma once

#include "platform/launch.h"
#include "platform/warp.h"
#include "product/divisor.h"
#include "product/problem.h"

namespace kernels {

constexpr int kSmallBatchThreads = 128;
constexpr int kSmallBatchColumns = 4;  // for each block: one for each warp of 32 lanes, two for each of 64
// Resident on a multiprocessor. Left to aim at more, nvcc saves registers by keeping only two loads in flight.
constexpr int kSmallBatchBlocks = KERNELS_AMD ? 1 : 4;

template <class T>
__device__ inline float add_dot(float sum, const Packet& left, const Packet& right) {
#pragma unroll
  for (int i = 0; i < kPacketSize<T>; ++i) sum += element<T>(left, i) * element<T>(right, i);
  return sum;
}

template <class T, int kRows>
__global__ void __launch_bounds__(kSmallBatchThreads, kSmallBatchBlocks)
    small_batch_product(Extents extents, Matrix<T> x, Matrix<T> w, Epilogue<T> epilogue, Divisor down, Divisor across,
                        bool aligned) {
  constexpr int kLanes = kWarpWidth;
  constexpr int kStride = kLanes * kPacketSize<T>;
  constexpr int kInFlight = kRows == 1 ? 8 : 4;

  const auto [strip, row_group] = down.divide(blockIdx.x);
  const auto [batch, column_group] = across.divide(strip);
  const int first_row = row_group * kRows, first_column = column_group * kSmallBatchColumns;
  const int lane = threadIdx.x % kLanes;

  // Rows and columns beyond the edge repeat the last one, and the epilogue drops them.
  const T* rows[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) rows[i] = x.row(batch, min(first_row + i, extents.m - 1)).values;

#pragma unroll 1
  for (int slot = threadIdx.x / kLanes; slot < kSmallBatchColumns; slot += kSmallBatchThreads / kLanes) {
    const T* weights = w.row(batch, min(first_column + slot, extents.n - 1)).values;
    float sums[kRows] = {};
    int k = lane * kPacketSize<T>;
#pragma unroll 1
    for (; aligned && k + (kInFlight - 1) * kStride < extents.k; k += kInFlight * kStride) {
      Packet packets[kInFlight];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) packets[j] = load_streaming(weights + k + j * kStride);
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
#pragma unroll
        for (int i = 0; i < kRows; ++i)
          sums[i] = add_dot<T>(sums[i], load_aligned(rows[i] + k + j * kStride), packets[j]);
      }
    }
#pragma unroll 1
    for (; k < extents.k; k += kStride) {
      const Packet packet = load_packet(weights, k, extents.k);
#pragma unroll
      for (int i = 0; i < kRows; ++i) sums[i] = add_dot<T>(sums[i], load_packet(rows[i], k, extents.k), packet);
    }
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const float sum = warp_sum(sums[i]);
      if (lane == 0) epilogue.write(extents, batch, first_row + i, first_column + slot, sum);
    }
  }
}

template <class T>
int start_small_batch(const Extents& extents, const Matrix<T>& x, const Matrix<T>& w, const Epilogue<T>& epilogue,
                      kernels_stream stream) {
  const int rows = extents.m == 1 ? 1 : 4;
  const int down = ceil_div(extents.m, rows), across = ceil_div(extents.n, kSmallBatchColumns);
  const int64_t blocks = int64_t(extents.batch) * down * across;
  KERNELS_TRY(check_grid(blocks));
  const auto kernel = rows == 1 ? small_batch_product<T, 1> : small_batch_product<T, 4>;
  const bool aligned = x.has_aligned_rows() && w.has_aligned_rows();
  return launch(kernel, {unsigned(blocks), kSmallBatchThreads}, stream, extents, x, w, epilogue, Divisor(down),
                Divisor(across), aligned);
}

}  // namespace kernels
