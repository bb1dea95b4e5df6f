// The table: where x falls in it, its packed layout, and the rows that a lane holds.
//
//   G(x) = P(d) + e·P′(d),  G′(x) = P′(d),  P(d) = Σₖ a[row, m, k]·dᵏ
//
// d is x's offset into its row, and e its overshoot beyond either end of the table.
//
// Reading the table is the whole cost: 6 coefficients for about 9 multiply-adds. So it is first packed as
// [row][strip][coefficient][lane][channel of the lane], a strip being 128 bytes of channels. Eight lanes then read one
// whole cache line at a time, and the busy rows of a slice of two strips fit a multiprocessor's L1 cache.
#pragma once

#include <math.h>

#include "platform/runtime.h"

namespace kernels::tabulate {

constexpr int kCoefficients = 6;
constexpr int kTeam = 8;         // lanes that share an atom; a warp of either width holds whole teams
constexpr int kSliceStrips = 2;  // more would spill registers, and fewer would repeat each lookup more often
constexpr int kNoRow = -1;

template <class T>
struct alignas(16) Vector {
  static constexpr int kSize = 16 / sizeof(T);
  T at[kSize];
};

template <class T>
constexpr int kStripChannels = kTeam * Vector<T>::kSize;

template <class T>
struct alignas(2 * sizeof(T)) Place {
  T offset;
  int row;
};

template <class T>
struct Table {
  const Vector<T>* packed;
  T lower, upper, limit, fine_stride, coarse_stride;
  int fine_rows, last_row;
  int channels, strips;

  __device__ T clamped(T x) const { return x < lower ? lower : x > limit ? limit : x; }

  __device__ Place<T> locate(T x) const {
    const bool is_fine = x < upper;
    const T start = is_fine ? lower : upper, stride = is_fine ? fine_stride : coarse_stride;
    const T inside = clamped(x);
    const int first = is_fine ? 0 : fine_rows;
    // The limit itself belongs to the last row. So does a NaN, which lives on in the offset.
    const T quotient = (inside - start) / stride;
    const int steps = quotient < T(last_row - first) ? int(quotient) : last_row - first;
    return {inside - (T(steps) * stride + start), first + steps};
  }
};

template <class T>
__global__ void pack_table(const T* __restrict__ coefficients, T* __restrict__ packed, int rows, int channels) {
  // One thread for each channel of each packed row; blockIdx.y is the strip.
  const int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  const int64_t row = index / kStripChannels<T>;
  const int within = index % kStripChannels<T>, channel = blockIdx.y * kStripChannels<T> + within;
  if (row >= rows) return;
  T* target = packed + (row * gridDim.y + blockIdx.y) * kCoefficients * kStripChannels<T> + within;
#pragma unroll
  for (int k = 0; k < kCoefficients; ++k)
    target[k * kStripChannels<T>] =
        channel < channels ? coefficients[(row * channels + channel) * kCoefficients + k] : 0;
}

template <class T>
struct Embedding {
  T value, slope;
};

// One lane's part of a slice of the channels, with the coefficients of the row that it last used.
template <class T>
class Slice {
 public:
  static constexpr int kPerStrip = Vector<T>::kSize;
  static constexpr int kChannels = kSliceStrips * kPerStrip;

  __device__ Slice(const Table<T>& table, int first_strip)
      : first_row_(reinterpret_cast<const char*>(table.packed + first_strip * kStripVectors + threadIdx.x % kTeam)),
        row_bytes_(table.strips * kStripVectors * sizeof(Vector<T>)),
        first_channel_(first_strip * kStripChannels<T> + threadIdx.x % kTeam * kPerStrip),
        channels_(table.channels) {}

  // The table's channel behind the lane's nth.
  __device__ int channel(int n) const { return first_channel_ + n / kPerStrip * kStripChannels<T> + n % kPerStrip; }
  __device__ bool owns(int n) const { return channel(n) < channels_; }

  // Sorted neighbours often share a row, and the last slice may be short. Neither costs a load.
  __device__ void seek(int row) {
    const bool has_changed = row != cached_row_;
    cached_row_ = row;
    const auto* source = reinterpret_cast<const Vector<T>*>(first_row_ + int64_t(row) * row_bytes_);
#pragma unroll
    for (int strip = 0; strip < kSliceStrips; ++strip) {
      if (!has_changed || !owns(strip * kPerStrip)) continue;
#pragma unroll
      for (int k = 0; k < kCoefficients; ++k) row_[strip][k] = source[strip * kStripVectors + k * kTeam];
    }
  }

  // Horner's rule for P and P′ together. The compiler drops P′ where nobody reads it.
  __device__ Embedding<T> evaluate(int n, T offset) const {
    const Vector<T>* a = row_[n / kPerStrip];
    T slope = a[kCoefficients - 1].at[n % kPerStrip];
    T value = slope * offset + a[kCoefficients - 2].at[n % kPerStrip];
#pragma unroll
    for (int k = kCoefficients - 3; k >= 0; --k) {
      slope = slope * offset + value;
      value = value * offset + a[k].at[n % kPerStrip];
    }
    return {value, slope};
  }

 private:
  static constexpr int kStripVectors = kCoefficients * kTeam;

  const char* first_row_;
  int row_bytes_, first_channel_, channels_;
  int cached_row_ = kNoRow;
  Vector<T> row_[kSliceStrips][kCoefficients] = {};
};

}  // namespace kernels::tabulate
