// What every form of copy and fill comes down to. Each is checked when it is asked for, even if a graph does it later.
#pragma once

namespace warpwatch_emulator {

inline bool is_bad_range(const void* start, size_t bytes) {
  return bytes && (!start || overruns_allocation(start, bytes));
}

struct Rows {
  const void* start;
  size_t pitch, slice_pitch = 0;
  char* at(size_t row, size_t slice) const { return (char*)start + row * pitch + slice * slice_pitch; }
  bool lacks(cudaExtent size) const {
    return is_bad_range(start, (size.depth - 1) * slice_pitch + (size.height - 1) * pitch + size.width);
  }
};

inline cudaError_t copy_rows(Rows to, Rows from, cudaExtent size, cudaMemcpyKind kind, bool is_async,
                             cudaStream_t stream = nullptr) {
  if (size.width > to.pitch || size.width > from.pitch) return status(cudaErrorInvalidPitchValue);
  if (unsigned(kind) > unsigned(cudaMemcpyDefault)) return status(cudaErrorInvalidMemcpyDirection);
  if (!size.width || !size.height || !size.depth) return cudaSuccess;
  if (to.lacks(size) || from.lacks(size)) return status(cudaErrorInvalidValue);
  return submit(stream, [=] {
    for (size_t slice = 0; slice < size.depth; ++slice)
      for (size_t row = 0; row < size.height; ++row) memmove(to.at(row, slice), from.at(row, slice), size.width);
    return note_copy(to.start, from.start, kind, is_async), cudaSuccess;
  });
}

// Where an array takes part, widths count its elements. Otherwise they count bytes.
inline cudaError_t copy_box(const cudaMemcpy3DParms& box, bool is_async, cudaStream_t stream) {
  auto rows = [](const cudaArray* array, cudaPitchedPtr memory, cudaPos at) {
    Rows all = array ? Rows{array->data, array->pitch, array->pitch * array->size[1]}
                     : Rows{memory.ptr, memory.pitch, memory.pitch * memory.ysize};
    all.start = all.at(at.y, at.z) + at.x * (array ? array->element_bytes : 1);
    return all;
  };
  const cudaArray* array = box.srcArray ? box.srcArray : box.dstArray;
  cudaExtent size{box.extent.width * (array ? array->element_bytes : 1), box.extent.height, box.extent.depth};
  return copy_rows(rows(box.dstArray, box.dstPtr, box.dstPos), rows(box.srcArray, box.srcPtr, box.srcPos), size,
                   box.kind, is_async, stream);
}

inline cudaError_t fill_rows(void* start, size_t pitch, unsigned value, size_t value_bytes, size_t width, size_t height,
                             cudaStream_t stream = nullptr) {
  Rows to{start, pitch};
  if (!width || !height) return cudaSuccess;
  if (width > pitch || !value_bytes || value_bytes > 4 || to.lacks({width, height, 1}))
    return status(cudaErrorInvalidValue);
  return submit(stream, [=] {
    for (size_t row = 0; row < height; ++row)
      if (value_bytes == 1) memset(to.at(row, 0), value, width);
      else for (size_t byte = 0; byte < width; byte += value_bytes) memcpy(to.at(row, 0) + byte, &value, value_bytes);
    return note_fill(), cudaSuccess;
  });
}

inline cudaError_t copy_symbol(Span symbol, size_t offset, bool is_target, const void* other, size_t bytes,
                               cudaMemcpyKind kind, bool is_async, cudaStream_t stream = nullptr) {
  if (!symbol.start) return status(cudaErrorInvalidSymbol);
  if (offset > symbol.bytes || bytes > symbol.bytes - offset) return status(cudaErrorInvalidValue);
  Rows own{symbol.start + offset, bytes}, others{other, bytes};
  return copy_rows(is_target ? own : others, is_target ? others : own, {bytes, 1, 1}, kind, is_async, stream);
}

}  // namespace warpwatch_emulator
