// target[i, j, k] = source[i, j, k] where the source has that element, and zero elsewhere: pads, slices or reorders.
#pragma once

#include "platform/launch.h"
#include "product/problem.h"

namespace kernels {

struct Box {
  int64_t outer, middle, inner;

  __host__ __device__ int64_t elements() const { return outer * middle * inner; }
  Box row_major_strides() const { return {middle * inner, inner, 1}; }
};

constexpr int kResizeThreads = 256;

// `Index` is 32 bits wide where it can be, because 64-bit division is slow.
template <class Index>
__global__ void __launch_bounds__(kResizeThreads)
    resize_array(const Half* source, Box from, Box strides, Half* target, Box to) {
  const Index index = Index(blockIdx.x) * kResizeThreads + threadIdx.x;
  if (int64_t(index) >= to.elements()) return;
  const Index row = index / Index(to.inner);
  const int64_t i = row / Index(to.middle), j = row % Index(to.middle), k = index % Index(to.inner);
  const bool inside = i < from.outer && j < from.middle && k < from.inner;
  target[index] = inside ? source[i * strides.outer + j * strides.middle + k * strides.inner] : Half(0.0f);
}

inline int resize(const Half* source, const Box& from, const Box& strides, Half* target, const Box& to,
                  kernels_stream stream) {
  const int64_t blocks = ceil_div(to.elements(), kResizeThreads);
  KERNELS_TRY(check_grid(blocks));
  const auto kernel = to.elements() <= INT32_MAX ? resize_array<uint32_t> : resize_array<uint64_t>;
  return launch(kernel, {unsigned(blocks), kResizeThreads}, stream, source, from, strides, target, to);
}

inline int resize(const Half* source, const Box& from, Half* target, const Box& to, kernels_stream stream) {
  return resize(source, from, from.row_major_strides(), target, to, stream);
}

}  // namespace kernels
