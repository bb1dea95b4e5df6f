// Making and destroying texture and surface objects.
#include "texture.h"

namespace warpwatch_host {

Texture* textures[most_textures];
static auto& free_handles = lasting<std::vector<size_t>>();
static size_t handles_made;

static Image image_of(cudaArray_const_t array) {
  cudaPitchedPtr rows = rows_of(array);
  return {
      array->data, {long(array->extent.width), long(rows.ysize), std::max(long(array->extent.depth), 1L)}, rows.pitch};
}

static cudaError_t describe_memory(Texture& texture, const void* start, size_t width, size_t height, size_t pitch) {
  size_t element = element_bytes(texture.format), bytes = height ? (height - 1) * pitch + width * element : 0;
  REQUIRE(start && uintptr_t(start) % element == 0 && !is_bad_range(start, bytes), cudaErrorInvalidValue);
  texture.levels = {{static_cast<const char*>(start), {long(width), long(height), 1}, pitch}};
  return cudaSuccess;
}

static cudaError_t describe_resource(Texture& texture) {
  const auto& given = texture.resource.res;
  switch (texture.resource.resType) {
    case cudaResourceTypeArray:
      REQUIRE(Handles<cudaArray>::has(given.array.array), cudaErrorInvalidResourceHandle);
      texture.format = given.array.array->format, texture.levels = {image_of(given.array.array)};
      return cudaSuccess;
    case cudaResourceTypeMipmappedArray:
      REQUIRE(Handles<cudaMipmappedArray>::has(given.mipmap.mipmap), cudaErrorInvalidResourceHandle);
      for (cudaArray_t level : given.mipmap.mipmap->levels)
        texture.format = level->format, texture.levels.push_back(image_of(level));
      return cudaSuccess;
    case cudaResourceTypeLinear:
      TRY(check_format(texture.format = given.linear.desc));
      return describe_memory(texture, given.linear.devPtr, given.linear.sizeInBytes / element_bytes(texture.format), 1,
                             0);
    case cudaResourceTypePitch2D:
      TRY(check_format(texture.format = given.pitch2D.desc));
      REQUIRE(given.pitch2D.pitchInBytes % properties().texturePitchAlignment == 0 &&
                  given.pitch2D.width * element_bytes(texture.format) <= given.pitch2D.pitchInBytes,
              cudaErrorInvalidValue);
      return describe_memory(texture, given.pitch2D.devPtr, given.pitch2D.width, given.pitch2D.height,
                             given.pitch2D.pitchInBytes);
    default: return status(cudaErrorInvalidValue);
  }
}

static cudaError_t add_texture(unsigned long long* handle, const Texture& texture) {
  Locked locked;
  if (free_handles.empty() && handles_made + 1 < most_textures) free_handles.push_back(++handles_made);
  REQUIRE(!free_handles.empty(), cudaErrorMemoryAllocation);
  textures[*handle = free_handles.back()] = new Texture(texture);
  return free_handles.pop_back(), cudaSuccess;
}

static bool is_texture(unsigned long long handle) { return handle < most_textures && textures[handle]; }

}  // namespace warpwatch_host

API cudaCreateTextureObject(cudaTextureObject_t* handle, const cudaResourceDesc* resource, const cudaTextureDesc* rules,
                            const cudaResourceViewDesc* view) {
  REQUIRE(handle && resource && rules, cudaErrorInvalidValue);
  if (view) device::lacks("views of a texture's resource (cudaResourceViewDesc)");
  if (rules->seamlessCubemap) device::lacks("seamless filtering of cubemaps");
  Texture texture{*resource, *rules};
  TRY(describe_resource(texture));
  bool is_integer = texture.format.f != cudaChannelFormatKindFloat;
  bool is_scaled = rules->readMode == cudaReadModeNormalizedFloat;
  REQUIRE(!(is_integer && is_scaled && texture.format.x == 32), cudaErrorInvalidNormSetting);
  if (resource->resType != cudaResourceTypeLinear)
    REQUIRE(rules->filterMode == cudaFilterModePoint || !is_integer || is_scaled, cudaErrorInvalidFilterSetting);
  return add_texture(handle, texture);
}

API cudaCreateSurfaceObject(cudaSurfaceObject_t* handle, const cudaResourceDesc* resource) {
  REQUIRE(handle && resource && resource->resType == cudaResourceTypeArray, cudaErrorInvalidValue);
  Texture surface{*resource};
  TRY(describe_resource(surface));
  return add_texture(handle, surface);
}

API cudaDestroyTextureObject(cudaTextureObject_t handle) {
  Locked locked;
  if (!handle) return cudaSuccess;
  REQUIRE(is_texture(handle), cudaErrorInvalidValue);
  delete std::exchange(textures[handle], nullptr);
  return free_handles.push_back(handle), cudaSuccess;
}
API cudaDestroySurfaceObject(cudaSurfaceObject_t handle) { return cudaDestroyTextureObject(handle); }

API cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource, cudaTextureObject_t handle) {
  REQUIRE(is_texture(handle), cudaErrorInvalidValue);
  return answer(resource, textures[handle]->resource);
}
API cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource, cudaSurfaceObject_t handle) {
  return cudaGetTextureObjectResourceDesc(resource, handle);
}
API cudaGetTextureObjectTextureDesc(cudaTextureDesc* rules, cudaTextureObject_t handle) {
  REQUIRE(is_texture(handle), cudaErrorInvalidValue);
  return answer(rules, textures[handle]->rules);
}
