// Arrays, which textures and surfaces read. Here they are plain rows with no padding.
#include "host.h"

namespace warpwatch_host {

using Arrays = Handles<cudaArray>;
using Mipmaps = Handles<cudaMipmappedArray>;

size_t element_bytes(const cudaChannelFormatDesc& format) { return (format.x + format.y + format.z + format.w) / 8; }

cudaError_t check_format(const cudaChannelFormatDesc& format) {
  if (format.f > cudaChannelFormatKindNone) device::lacks("compressed, planar and packed texture formats");
  bool is_even =
      (format.y == format.x || !(format.y | format.z)) && format.z == format.w && (!format.z || format.z == format.x);
  bool has_width = format.x == 16 || format.x == 32 || (format.x == 8 && format.f != cudaChannelFormatKindFloat);
  return status(is_even && has_width && format.f != cudaChannelFormatKindNone ? 0 : cudaErrorInvalidChannelDescriptor);
}

cudaPitchedPtr rows_of(cudaArray_const_t array) {
  size_t pitch = array->extent.width * element_bytes(array->format);
  return {array->data, pitch, pitch, std::max<size_t>(array->extent.height, 1)};
}

// One end of a two-dimensional copy, whose calls count columns in bytes.
struct Rows {
  cudaArray_const_t array;
  size_t column, row;
  const void* memory;
  size_t pitch;
};
static Rows in_array(cudaArray_const_t array, size_t column, size_t row) { return {array, column, row, nullptr, 0}; }
static Rows in_memory(const void* memory, size_t pitch) { return {nullptr, 0, 0, memory, pitch}; }

static cudaError_t copy_with_array(Rows to, Rows from, size_t width, size_t height, cudaMemcpyKind kind, Queue queue) {
  cudaArray_const_t array = from.array ? from.array : to.array;
  REQUIRE(Arrays::has(array), cudaErrorInvalidResourceHandle);
  size_t element = element_bytes(array->format);
  REQUIRE(!(width % element || to.column % element || from.column % element), cudaErrorInvalidValue);
  return start_copy({cudaArray_t(from.array),
                     {from.column / element, from.row, 0},
                     {(void*)from.memory, from.pitch, width, height},
                     cudaArray_t(to.array),
                     {to.column / element, to.row, 0},
                     {(void*)to.memory, to.pitch, width, height},
                     {width / element, height, 1},
                     kind},
                    queue);
}

// The older calls copy a run of bytes, which goes on from the end of one row to the next.
static cudaError_t copy_run(cudaArray_const_t array, size_t column, size_t row, const void* memory, size_t bytes,
                            bool is_to_array, cudaMemcpyKind kind, Queue queue) {
  REQUIRE(Arrays::has(array), cudaErrorInvalidResourceHandle);
  cudaPitchedPtr rows = rows_of(array);
  char* start = array->data + row * rows.pitch + column;
  REQUIRE(column < rows.pitch && row < rows.ysize, cudaErrorInvalidValue);
  return start_copy(is_to_array ? row_copy(start, memory, bytes, kind) : row_copy((void*)memory, start, bytes, kind),
                    queue);
}

}  // namespace warpwatch_host

EXPORTED cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

API cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format, cudaExtent extent, unsigned flags) {
  REQUIRE(array && format && extent.width, cudaErrorInvalidValue);
  TRY(check_format(*format));
  bool is_layered = flags & cudaArrayLayered;
  REQUIRE(is_layered ? extent.depth : extent.height || !extent.depth, cudaErrorInvalidValue);
  REQUIRE(std::max({extent.width, extent.height, extent.depth}) <= size_t(properties().maxTexture1D),
          cudaErrorInvalidValue);
  if (flags & cudaArrayCubemap)
    REQUIRE(extent.width == extent.height && (is_layered ? extent.depth % 6 == 0 : extent.depth == 6),
            cudaErrorInvalidValue);
  cudaArray made{*format, extent, flags};
  cudaPitchedPtr rows = rows_of(&made);
  TRY(cudaMalloc(reinterpret_cast<void**>(&made.data), rows.pitch * rows.ysize * std::max<size_t>(extent.depth, 1)));
  return answer(array, Arrays::add(new cudaArray(made)));
}
API cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width, size_t height,
                    unsigned flags) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}
API cudaFreeArray(cudaArray_t array) {
  if (!array) return cudaSuccess;
  REQUIRE(Arrays::has(array), cudaErrorInvalidValue);
  return cudaFree(array->data), Arrays::destroy(array), cudaSuccess;
}
API cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags, cudaArray_t array) {
  REQUIRE(Arrays::has(array), cudaErrorInvalidResourceHandle);
  return offer(format, array->format), offer(extent, array->extent), offer(flags, array->flags), cudaSuccess;
}
API cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t array) {
  return cudaArrayGetInfo(format, nullptr, nullptr, cudaArray_t(array));
}

API cudaMallocMipmappedArray(cudaMipmappedArray_t* mipmap, const cudaChannelFormatDesc* format, cudaExtent extent,
                             unsigned levels, unsigned flags) {
  REQUIRE(mipmap, cudaErrorInvalidValue);
  bool has_depth = !(flags & (cudaArrayLayered | cudaArrayCubemap));
  auto halve = [](size_t& size) { size -= size > 1 ? size - size / 2 : 0; };
  cudaMipmappedArray made;
  for (bool is_last = false; !is_last;) {
    TRY(cudaMalloc3DArray(&made.levels.emplace_back(), format, extent, flags));
    is_last = made.levels.size() >= levels || std::max({extent.width, extent.height, has_depth * extent.depth}) == 1;
    halve(extent.width), halve(extent.height);
    if (has_depth) halve(extent.depth);
  }
  return answer(mipmap, Mipmaps::add(new cudaMipmappedArray(made)));
}
API cudaGetMipmappedArrayLevel(cudaArray_t* array, cudaMipmappedArray_const_t mipmap, unsigned level) {
  REQUIRE(Mipmaps::has(mipmap), cudaErrorInvalidResourceHandle);
  REQUIRE(level < mipmap->levels.size(), cudaErrorInvalidValue);
  return answer(array, mipmap->levels[level]);
}
API cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  if (!mipmap) return cudaSuccess;
  REQUIRE(Mipmaps::has(mipmap), cudaErrorInvalidValue);
  for (cudaArray_t level : mipmap->levels) cudaFreeArray(level);
  return Mipmaps::destroy(mipmap), cudaSuccess;
}

API cudaMemcpy2DToArray(cudaArray_t to, size_t column, size_t row, const void* from, size_t pitch, size_t width,
                        size_t height, cudaMemcpyKind kind) {
  return copy_with_array(in_array(to, column, row), in_memory(from, pitch), width, height, kind, at_once);
}
API cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t column, size_t row, const void* from, size_t pitch, size_t width,
                             size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_with_array(in_array(to, column, row), in_memory(from, pitch), width, height, kind, stream);
}
API cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t column, size_t row, size_t width,
                          size_t height, cudaMemcpyKind kind) {
  return copy_with_array(in_memory(to, pitch), in_array(from, column, row), width, height, kind, at_once);
}
API cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t column, size_t row, size_t width,
                               size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_with_array(in_memory(to, pitch), in_array(from, column, row), width, height, kind, stream);
}
API cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_column, size_t to_row, cudaArray_const_t from, size_t column,
                             size_t row, size_t width, size_t height, cudaMemcpyKind kind) {
  return copy_with_array(in_array(to, to_column, to_row), in_array(from, column, row), width, height, kind, at_once);
}
API cudaMemcpyToArray(cudaArray_t to, size_t column, size_t row, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy_run(to, column, row, from, bytes, true, kind, at_once);
}
API cudaMemcpyToArrayAsync(cudaArray_t to, size_t column, size_t row, const void* from, size_t bytes,
                           cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_run(to, column, row, from, bytes, true, kind, stream);
}
API cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t column, size_t row, size_t bytes,
                        cudaMemcpyKind kind) {
  return copy_run(from, column, row, to, bytes, false, kind, at_once);
}
API cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, size_t column, size_t row, size_t bytes,
                             cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_run(from, column, row, to, bytes, false, kind, stream);
}
