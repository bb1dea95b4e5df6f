// The calls for arrays, three-dimensional memory and texture objects, once for each spelling.
namespace warpwatch_emulator::api {

inline cudaExtent WARPWATCH_SPELLED(make_cudaExtent, make_hipExtent)(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPos WARPWATCH_SPELLED(make_cudaPos, make_hipPos)(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPitchedPtr WARPWATCH_SPELLED(make_cudaPitchedPtr, make_hipPitchedPtr)(void* data, size_t pitch, size_t x,
                                                                                 size_t y) {
  return {data, pitch, x, y};
}
inline cudaChannelFormatDesc WARPWATCH_API(CreateChannelDesc)(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}
template <class T>
cudaChannelFormatDesc WARPWATCH_API(CreateChannelDesc)() {
  using Element = typename Channels<T>::Element;
  int bits = 8 * sizeof(Element), count = sizeof(T) / sizeof(Element);
  return {bits, bits * (count > 1), bits * (count > 2), bits * (count > 3),
          cudaChannelFormatKind(std::is_integral_v<Element> ? std::is_unsigned_v<Element> : 2)};
}

WARPWATCH_CALL(Malloc3D)(cudaPitchedPtr* memory, cudaExtent size) {
  *memory = {nullptr, 0, size.width, size.height};
  return cudaMallocPitch(&memory->ptr, &memory->pitch, size.width, size.height * size.depth);
}
WARPWATCH_CALL(Malloc3DArray)(cudaArray_t* array, const cudaChannelFormatDesc* format, cudaExtent size, unsigned = 0) {
  size_t bytes = bytes_of(*format);
  if (!bytes || !size.width) return status(cudaErrorInvalidValue);
  cudaArray made{
      nullptr, *format, bytes, size.width * bytes, {size.width, max(size.height, 1ul), max(size.depth, 1ul)}};
  if (cudaError_t error = cudaMalloc(&made.data, made.pitch * made.size[1] * made.size[2])) return error;
  return answer(array, new cudaArray(made));
}
WARPWATCH_CALL(MallocArray)(cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width, size_t height = 0,
                            unsigned = 0) {
  return cudaMalloc3DArray(array, format, {width, height, 0});
}
WARPWATCH_CALL(FreeArray)(cudaArray_t array) {
  cudaError_t error = cudaFree(array ? array->data : nullptr);
  return delete array, error;
}
WARPWATCH_CALL(MemcpyToArray)(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy(to->data + y * to->pitch + x, from, bytes, kind);
}
WARPWATCH_CALL(Memcpy2DToArray)(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                                size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to->data + y * to->pitch + x, to->pitch, from, pitch, width, height, kind);
}
WARPWATCH_CALL(Memcpy2DFromArray)(void* to, size_t pitch, const cudaArray* from, size_t x, size_t y, size_t width,
                                  size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, pitch, from->data + y * from->pitch + x, from->pitch, width, height, kind);
}
WARPWATCH_CALL(Memcpy3D)(const cudaMemcpy3DParms* given) { return copy_box(*given, false, nullptr); }
WARPWATCH_CALL(Memcpy3DAsync)(const cudaMemcpy3DParms* given, cudaStream_t stream = nullptr) {
  return copy_box(*given, true, stream);
}

WARPWATCH_CALL(CreateTextureObject)(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling, const void*) {
  cudaArray texels{};
  if (resource->resType == cudaResourceTypeArray) {
    if (resource->res.array.array) texels = *resource->res.array.array;
  } else if (auto& rows = resource->res.pitch2D; resource->resType == cudaResourceTypePitch2D) {
    texels = {(char*)rows.devPtr, rows.desc, bytes_of(rows.desc), rows.pitchInBytes, {rows.width, rows.height, 1}};
  } else if (auto& row = resource->res.linear; size_t bytes = bytes_of(row.desc)) {
    texels = {(char*)row.devPtr, row.desc, bytes, row.sizeInBytes, {row.sizeInBytes / bytes, 1, 1}};
  }
  if (!texels.data || !texels.element_bytes || !texels.size[0] || !texels.size[1]) return status(cudaErrorInvalidValue);
  if (sampling->sRGB) fail(Site(nullptr, 0), "the emulator lacks sRGB textures");
  return answer(texture, cudaTextureObject_t(new __hip_texture{texels, *sampling}));
}
WARPWATCH_CALL(DestroyTextureObject)(cudaTextureObject_t texture) {
  return delete (__hip_texture*)texture, cudaSuccess;
}

}  // namespace warpwatch_emulator::api
