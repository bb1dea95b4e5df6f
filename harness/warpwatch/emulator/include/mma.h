// nvcuda::wmma for half operands. NVIDIA does not document which lane holds which element, so right code cannot
// depend on it; here the elements are dealt out in row-major order.
#pragma once
#pragma GCC system_header
#include <cuda_fp16.h>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int m, int n, int k, class T, class Layout = void>
struct fragment {
  static_assert(!WARPWATCH_EMULATED_AMD || !sizeof(T), "nvcuda::wmma exists only on NVIDIA's architectures");
  static_assert(k == 16 && m * n == 256 && m >= 8 && n >= 8 &&
                    (std::is_same_v<T, half> || (std::is_same_v<T, float> && std::is_same_v<Use, accumulator>)),
                "the emulator lacks wmma fragments other than half 16x16x16, 32x8x16 and 8x32x16");
  static constexpr int rows = std::is_same_v<Use, matrix_b> ? k : m, columns = std::is_same_v<Use, matrix_a> ? k : n;
  static constexpr int num_elements = rows * columns / 32, num_storage_elements = num_elements;
  using element_type = T;
  using storage_element_type = T;
  T x[num_elements];
};

namespace detail {

// Copies a whole tile at one moment, as the warp-wide instruction does.
template <bool is_store, class Fragment, class T>
void transfer(Fragment& own, T* memory, unsigned stride, bool is_row_major, warpwatch_emulator::Site site) {
  // The guide asks for 32 bytes, but code that runs on every GPU often gives shared memory tiles only 16.
  if (size_t(memory) % 16 || stride * sizeof(T) % 16)
    fail(site, "misaligned wmma tile: its address %p and stride of %zu bytes must be multiples of 16", (void*)memory,
         stride * sizeof(T));
  struct Operands { Fragment* fragment; T* memory; size_t row_step, column_step; };
  Operands operands{&own, memory, is_row_major ? stride : 1, is_row_major ? 1 : stride};
  auto copy = [](void* const* lanes) {
    for (int index = 0; index < Fragment::rows * Fragment::columns; ++index) {
      Operands& lane = *static_cast<Operands*>(lanes[index / Fragment::num_elements]);
      T& stored = lane.memory[index / Fragment::columns * lane.row_step + index % Fragment::columns * lane.column_step];
      if constexpr (is_store) stored = lane.fragment->x[index % Fragment::num_elements];
      else lane.fragment->x[index % Fragment::num_elements] = stored;
    }
  };
  once_per_warp(is_store ? "store_matrix_sync" : "load_matrix_sync", copy, &operands, site);
}

}  // namespace detail

template <class Use, int m, int n, int k, class T, class Layout>
void fill_fragment(fragment<Use, m, n, k, T, Layout>& tile, warpwatch_emulator::Same<T> value) {
  for (T& element : tile.x) element = value;
}

template <class Use, int m, int n, int k, class T, class Layout>
void load_matrix_sync(fragment<Use, m, n, k, T, Layout>& tile, const T* memory, unsigned stride, WARPWATCH_SITE) {
  static_assert(!std::is_same_v<Use, accumulator>, "loading an accumulator needs mem_row_major or mem_col_major");
  detail::transfer<false>(tile, memory, stride, std::is_same_v<Layout, row_major>, site);
}

template <int m, int n, int k, class T>
void load_matrix_sync(fragment<accumulator, m, n, k, T>& tile, const T* memory, unsigned stride, layout_t layout,
                      WARPWATCH_SITE) {
  detail::transfer<false>(tile, memory, stride, layout == mem_row_major, site);
}

template <int m, int n, int k, class T>
void store_matrix_sync(T* memory, const fragment<accumulator, m, n, k, T>& tile, unsigned stride, layout_t layout,
                       WARPWATCH_SITE) {
  detail::transfer<true>(tile, memory, stride, layout == mem_row_major, site);
}

template <int m, int n, int k, class D, class C, class LayoutA, class LayoutB>
void mma_sync(fragment<accumulator, m, n, k, D>& d, const fragment<matrix_a, m, n, k, half, LayoutA>& a,
              const fragment<matrix_b, m, n, k, half, LayoutB>& b, const fragment<accumulator, m, n, k, C>& c,
              WARPWATCH_SITE) {
  struct Operands { D* d; const half *a, *b; const C* c; } operands{d.x, a.x, b.x, c.x};
  auto multiply = [](void* const* lanes) {
    auto lane = [&](int index, int per_lane) { return static_cast<Operands*>(lanes[index / per_lane]); };
    float left[m * k], right[k * n];
    for (int i = 0; i < m * k; ++i) left[i] = lane(i, m * k / 32)->a[i % (m * k / 32)];
    for (int i = 0; i < k * n; ++i) right[i] = lane(i, k * n / 32)->b[i % (k * n / 32)];
    for (int i = 0; i < m * n; ++i) {
      float sum = lane(i, 8)->c[i % 8];
      for (int step = 0; step < k; ++step) sum += left[i / n * k + step] * right[step * n + i % n];
      lane(i, 8)->d[i % 8] = sum;
    }
  };
  once_per_warp("mma_sync", multiply, &operands, site);
}

}  // namespace nvcuda::wmma
