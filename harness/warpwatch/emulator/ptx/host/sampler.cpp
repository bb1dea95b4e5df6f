// Reads textures as "Texture Fetching" in CUDA's programming guide says. Each texel is an ordinary load of the
// device's, so races and unwritten memory are found here too.
#include <math.h>

#include <array>

#include "texture.h"

namespace warpwatch_host {

using device::Lookup;
using device::u32;
// A double holds any channel's value exactly.
using Texel = std::array<double, 4>;

// The weights of a filter have 8 fractional bits.
constexpr double weight_steps = 256;

static const Texture& texture_of(device::u64 handle, u32 site) {
  if (handle >= most_textures || !textures[handle]) device::fault(site, "no texture or surface object has this handle");
  return *textures[handle];
}

struct Sampler {
  const Texture& texture;
  Lookup lookup;
  bool is_normalized;
  u32 site;

  bool gives_floats() const {
    return texture.format.f == cudaChannelFormatKindFloat || texture.rules.readMode == cudaReadModeNormalizedFloat;
  }

  double channel(const char* bytes, int index) const {
    int bits = texture.format.x;
    u32 raw = 0;
    memcpy(&raw, bytes + index * bits / 8, bits / 8);
    if (texture.format.f == cudaChannelFormatKindFloat) return bits == 16 ? runtime::half_values[raw] : FLOAT32(raw);
    bool is_signed = texture.format.f == cudaChannelFormatKindSigned;
    double value = is_signed ? double(int(raw << (32 - bits)) >> (32 - bits)) : raw;
    if (!gives_floats()) return value;
    value = std::max(value / ((1 << (bits - is_signed)) - 1), -1.0);
    if (!texture.rules.sRGB || bits != 8 || is_signed || index == 3) return value;
    return value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
  }

  // Returns -1 for the border. Only normalised coordinates wrap or are mirrored.
  long addressed(long index, long size, int axis) const {
    if (index >= 0 && index < size) return index;
    cudaTextureAddressMode mode = lookup.is_cube ? cudaAddressModeClamp : texture.rules.addressMode[axis];
    if (mode == cudaAddressModeBorder || texture.resource.resType == cudaResourceTypeLinear || !size) return -1;
    if (!is_normalized || mode == cudaAddressModeClamp) return std::clamp(index, 0L, size - 1);
    long period = mode == cudaAddressModeWrap ? size : 2 * size, within = (index % period + period) % period;
    return within < size ? within : period - 1 - within;
  }

  Texel texel(const Image& image, std::array<long, 3> at) const {
    size_t bytes = element_bytes(texture.format), channels = bytes * 8 / texture.format.x;
    Texel value{};
    for (int axis = 0; axis < lookup.dimensions; ++axis) {
      if ((at[axis] = addressed(at[axis] + lookup.offset[axis], image.size[axis], axis)) >= 0) continue;
      if (texture.resource.resType == cudaResourceTypeLinear) return value;
      for (size_t i = 0; i < channels; ++i)
        value[i] = gives_floats() ? double(texture.rules.borderColor[i]) : double(BITS32(texture.rules.borderColor[i]));
      return value;
    }
    if (lookup.dimensions < 3) at[2] = std::min<long>(lookup.layer, image.size[2] - 1);
    const char* start = image.data + (at[2] * image.size[1] + at[1]) * image.pitch + at[0] * bytes;
    const char* read = static_cast<const char*>(device::load(device::u64(start), bytes, site));
    for (size_t i = 0; i < channels; ++i) value[i] = channel(read, i);
    return value;
  }

  Texel of_level(const Image& image) const {
    bool is_linear = lookup.gathered >= 0 || (texture.rules.filterMode == cudaFilterModeLinear && !lookup.is_whole);
    std::array<long, 3> first{};
    double weights[3] = {};
    for (int axis = 0; axis < lookup.dimensions; ++axis) {
      double at = is_normalized ? float(lookup.at[axis] * image.size[axis]) : lookup.at[axis];
      at = at == at ? std::clamp(at, -1e15, 1e15) : 0;
      if (is_linear) at = floor((at - 0.5) * weight_steps + 0.5) / weight_steps;
      first[axis] = floor(at), weights[axis] = at - floor(at);
    }
    if (!is_linear) return texel(image, first);
    Texel sum{};
    if (lookup.gathered >= 0) {  // Counter-clockwise from the lower left, with y downwards.
      for (int i = 0; i < 4; ++i)
        sum[i] = texel(image, {first[0] + (i == 1 || i == 2), first[1] + (i < 2)})[lookup.gathered];
      return sum;
    }
    for (int corner = 0; corner < 1 << lookup.dimensions; ++corner) {
      std::array<long, 3> at = first;
      double weight = 1;
      for (int axis = 0; axis < lookup.dimensions; ++axis)
        at[axis] += corner >> axis & 1, weight *= corner >> axis & 1 ? weights[axis] : 1 - weights[axis];
      if (weight) add(sum, texel(image, at), weight);
    }
    // A GPU filters a line as an image of one row, at that row's edge.
    if (lookup.dimensions == 1 && texture.rules.addressMode[1] == cudaAddressModeBorder)
      for (int i = 0; i < 4; ++i) sum[i] = (sum[i] + texture.rules.borderColor[i]) / 2;
    return sum;
  }

  static void add(Texel& sum, const Texel& part, double weight) {
    for (int i = 0; i < 4; ++i) sum[i] += weight * part[i];
  }

  double level() const {
    double level = lookup.has_slopes ? -INFINITY : lookup.level;
    for (int direction = 0; lookup.has_slopes && direction < 2; ++direction) {
      double square = 0;
      for (int axis = 0; axis < lookup.dimensions; ++axis)
        square += pow(lookup.slopes[direction][axis] * (is_normalized ? texture.levels[0].size[axis] : 1), 2);
      level = fmax(level, log2(square) / 2);
    }
    const cudaTextureDesc& rules = texture.rules;
    level = fmin(fmax(level + rules.mipmapLevelBias, rules.minMipmapLevelClamp), rules.maxMipmapLevelClamp);
    double steps = rules.mipmapFilterMode == cudaFilterModeLinear ? weight_steps : 1;
    return std::clamp<double>(floor(level * steps + 0.5) / steps, 0, texture.levels.size() - 1);
  }

  Texel sample() const {
    double at = texture.levels.size() > 1 ? level() : 0, weight = at - floor(at);
    if (!weight) return of_level(texture.levels[at]);
    Texel sum{};
    add(sum, of_level(texture.levels[at]), 1 - weight), add(sum, of_level(texture.levels[at + 1]), weight);
    return sum;
  }

  // A cube is six layers. The direction's longest component chooses among them.
  void turn_to_face() {
    auto [x, y, z] = lookup.at;
    int axis = fabsf(z) >= fabsf(x) && fabsf(z) >= fabsf(y) ? 2 : fabsf(y) >= fabsf(x),
        face = 2 * axis + (lookup.at[axis] < 0);
    const float across[] = {-z, z, x, x, x, -x}, down[] = {-y, -y, z, -z, -y, -y}, length = fabsf(lookup.at[axis]);
    lookup.at[0] = (across[face] / length + 1) / 2, lookup.at[1] = (down[face] / length + 1) / 2;
    lookup.layer = std::min<long>(lookup.layer, texture.levels[0].size[2] / 6 - 1) * 6 + face;
    lookup.dimensions = 2, is_normalized = true;
    if (lookup.has_slopes) device::lacks("gradients in a cubemap (texCubemapGrad)");
  }
};

}  // namespace warpwatch_host

void warpwatch_ptx::sample_texture(u64 handle, const Lookup& lookup, u32* channels, u32 site) {
  const Texture& texture = texture_of(handle, site);
  Sampler sampler{texture, lookup, texture.rules.normalizedCoords && !lookup.is_whole, site};
  if (lookup.is_cube) sampler.turn_to_face();
  Texel value = sampler.sample();
  for (int i = 0; i < 4; ++i) channels[i] = sampler.gives_floats() ? BITS32(float(value[i])) : u32(s64(value[i]));
}

warpwatch_ptx::u32 warpwatch_ptx::query_texture(u64 handle, Query query, u32 level, u32 site) {
  const Texture& texture = texture_of(handle, site);
  if (query == Query::num_mipmap_levels) return texture.levels.size();
  if (query == Query::normalized_coords) return texture.rules.normalizedCoords;
  return level < texture.levels.size() ? texture.levels[level].size[std::min(int(query), 2)] : 0;
}

warpwatch_ptx::u64 warpwatch_ptx::surface_address(u64 handle, s32 x, s32 y, s32 z, u32 bytes, OutOfRange rule,
                                                  u32 site) {
  const Image& image = texture_of(handle, site).levels[0];
  long at[] = {x, y, z}, last[] = {(long(image.pitch / bytes) - 1) * bytes, image.size[1] - 1, image.size[2] - 1};
  for (int axis = 0; axis < 3; ++axis) {
    if (at[axis] >= 0 && at[axis] <= last[axis]) continue;
    if (rule == OutOfRange::trap) fault(site, "illegal memory access: beyond the edge of a surface");
    if (rule == OutOfRange::zero || last[axis] < 0) return 0;
    at[axis] = std::clamp(at[axis], 0L, last[axis]);
  }
  return u64(image.data + (at[2] * image.size[1] + at[1]) * image.pitch + at[0]);
}
