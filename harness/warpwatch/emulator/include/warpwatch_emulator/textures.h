// Arrays and texture objects, read as "Texture Fetching" in NVIDIA's programming guide describes.
#pragma once

enum cudaChannelFormatKind {
  WARPWATCH_BOTH(ChannelFormatKindSigned, 0), WARPWATCH_BOTH(ChannelFormatKindUnsigned, 1),
  WARPWATCH_BOTH(ChannelFormatKindFloat, 2), WARPWATCH_BOTH(ChannelFormatKindNone, 3)
};
enum cudaResourceType {
  WARPWATCH_BOTH(ResourceTypeArray, 0), WARPWATCH_BOTH(ResourceTypeLinear, 2), WARPWATCH_BOTH(ResourceTypePitch2D, 3)
};
enum cudaTextureAddressMode {
  WARPWATCH_BOTH(AddressModeWrap, 0), WARPWATCH_BOTH(AddressModeClamp, 1), WARPWATCH_BOTH(AddressModeMirror, 2),
  WARPWATCH_BOTH(AddressModeBorder, 3)
};
enum cudaTextureFilterMode { WARPWATCH_BOTH(FilterModePoint, 0), WARPWATCH_BOTH(FilterModeLinear, 1) };
enum cudaTextureReadMode { WARPWATCH_BOTH(ReadModeElementType, 0), WARPWATCH_BOTH(ReadModeNormalizedFloat, 1) };
enum : int { WARPWATCH_BOTH(ArrayDefault, 0) };
typedef cudaChannelFormatKind hipChannelFormatKind;
typedef cudaTextureAddressMode hipTextureAddressMode;
typedef cudaTextureFilterMode hipTextureFilterMode;
typedef cudaTextureReadMode hipTextureReadMode;

typedef struct cudaChannelFormatDesc {
  int x, y, z, w;
  cudaChannelFormatKind f;
} hipChannelFormatDesc;
typedef struct cudaExtent { size_t width, height, depth; } hipExtent;
typedef struct cudaPos { size_t x, y, z; } hipPos;
typedef struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; } hipPitchedPtr;
typedef struct cudaArray {
  char* data;
  cudaChannelFormatDesc format;
  size_t element_bytes, pitch, size[3];
} hipArray, *cudaArray_t, *hipArray_t;
typedef const cudaArray *cudaArray_const_t, *hipArray_const_t;
typedef struct cudaMemcpy3DParms {
  cudaArray_t srcArray;
  cudaPos srcPos;
  cudaPitchedPtr srcPtr;
  cudaArray_t dstArray;
  cudaPos dstPos;
  cudaPitchedPtr dstPtr;
  cudaExtent extent;
  cudaMemcpyKind kind;
} hipMemcpy3DParms;
typedef struct cudaResourceDesc {
  cudaResourceType resType;
  union {
    struct { cudaArray_t array; } array;
    struct { void* devPtr; cudaChannelFormatDesc desc; size_t sizeInBytes; } linear;
    struct { void* devPtr; cudaChannelFormatDesc desc; size_t width, height, pitchInBytes; } pitch2D;
  } res;
} hipResourceDesc;
typedef struct cudaTextureDesc {
  cudaTextureAddressMode addressMode[3];
  cudaTextureFilterMode filterMode;
  cudaTextureReadMode readMode;
  int sRGB;
  float borderColor[4];
  int normalizedCoords;
  unsigned maxAnisotropy;
} hipTextureDesc;

struct __hip_texture { cudaArray texels; cudaTextureDesc sampling; };
#if WARPWATCH_EMULATED_AMD
typedef __hip_texture *cudaTextureObject_t, *hipTextureObject_t;
#else
typedef unsigned long long cudaTextureObject_t, hipTextureObject_t;
#endif

namespace warpwatch_emulator {

inline size_t bytes_of(const cudaChannelFormatDesc& format) { return (format.x + format.y + format.z + format.w) / 8; }

// One channel of a texel. Outside the texture that is the border's colour.
inline double channel_at(const __hip_texture& texture, const long (&at)[3], int channel) {
  const cudaArray& texels = texture.texels;
  size_t bytes = texels.format.x / 8;
  if (at[0] < 0 || at[1] < 0 || at[2] < 0) return texture.sampling.borderColor[channel];
  if ((channel + 1) * bytes > texels.element_bytes) return 0;
  Bits bits = 0;
  memcpy(&bits,
         texels.data + (at[2] * texels.size[1] + at[1]) * texels.pitch + at[0] * texels.element_bytes + channel * bytes,
         bytes);
  if (texels.format.f == cudaChannelFormatKindFloat) return bytes == 2 ? half_values[bits] : reinterpret<float>(bits);
  bool is_signed = texels.format.f == cudaChannelFormatKindSigned;
  double range = double(Bits(1) << 8 * bytes), value = is_signed && bits >= range / 2 ? bits - range : bits;
  return texture.sampling.readMode == cudaReadModeElementType ? value : fmax(value / (range / (1 + is_signed) - 1), -1);
}

// Negative for the border. Without normalised coordinates, wrapping and mirroring become clamping.
inline long texel_index(const __hip_texture& texture, int axis, long index) {
  long size = texture.texels.size[axis], turn = (index % (2 * size) + 2 * size) % (2 * size);
  cudaTextureAddressMode mode = texture.sampling.addressMode[axis];
  if (mode == cudaAddressModeBorder) return index < size ? index : -1;
  if (mode == cudaAddressModeClamp || !texture.sampling.normalizedCoords) return max(0l, min(index, size - 1));
  return turn < size ? turn : mode == cudaAddressModeWrap ? turn - size : 2 * size - 1 - turn;
}

inline double sample_channel(const __hip_texture& texture, int axes, const float* position, int channel) {
  bool is_linear = texture.sampling.filterMode == cudaFilterModeLinear;
  double sum = 0;
  for (int corner = 0; corner < (is_linear ? 1 << axes : 1); ++corner) {
    long at[3] = {};
    double weight = 1;
    for (int axis = 0; axis < axes; ++axis) {
      float scaled = position[axis] * (texture.sampling.normalizedCoords ? texture.texels.size[axis] : 1);
      double x = fmin(fmax(scaled - 0.5 * is_linear, -1e15), 1e15), part = nearbyint((x - floor(x)) * 256) / 256;
      at[axis] = texel_index(texture, axis, long(floor(x)) + (corner >> axis & 1));
      if (is_linear) weight *= corner >> axis & 1 ? part : 1 - part;
    }
    if (!is_linear) return channel_at(texture, at, channel);
    if (weight) sum += weight * channel_at(texture, at, channel);
  }
  // NVIDIA's GPUs filter a line as an image of one row, at that row's edge.
  bool meets_border = !WARPWATCH_EMULATED_AMD && axes == 1 && texture.sampling.addressMode[1] == cudaAddressModeBorder;
  return meets_border ? (sum + texture.sampling.borderColor[channel]) / 2 : sum;
}

template <class T, class = void> struct Channels { using Element = T; };
template <class T> struct Channels<T, std::void_t<decltype(T::x)>> { using Element = decltype(T::x); };

template <class T, class Read>
T texel(cudaTextureObject_t handle, Site site, Read read) {
  using Element = typename Channels<T>::Element;
  if (!handle) fail(site, "this texture object was never created");
  const __hip_texture& texture = *(const __hip_texture*)handle;
  bool gives_floats = texture.texels.format.f == cudaChannelFormatKindFloat || texture.sampling.readMode;
  if (gives_floats != std::is_floating_point_v<Element>)
    fail(site, "this texture gives %s, but is read as the other kind", gives_floats ? "floats" : "integers");
  Element channels[sizeof(T) / sizeof(Element)];
  for (Element& channel : channels) {
    double value = read(texture, int(&channel - channels));
    channel = gives_floats ? Element(value) : Element((long long)value);
  }
  return reinterpret<T>(channels);
}

template <class T, class... Coordinates>
T sample(cudaTextureObject_t handle, Site site, Coordinates... coordinates) {
  float position[] = {coordinates...};
  return texel<T>(handle, site, [&](const __hip_texture& texture, int channel) {
    return sample_channel(texture, sizeof...(coordinates), position, channel);
  });
}

}  // namespace warpwatch_emulator

template <class T> T tex1D(cudaTextureObject_t texture, float x, WARPWATCH_SITE) {
  return warpwatch_emulator::sample<T>(texture, site, x);
}
template <class T> T tex2D(cudaTextureObject_t texture, float x, float y, WARPWATCH_SITE) {
  return warpwatch_emulator::sample<T>(texture, site, x, y);
}
template <class T> T tex3D(cudaTextureObject_t texture, float x, float y, float z, WARPWATCH_SITE) {
  return warpwatch_emulator::sample<T>(texture, site, x, y, z);
}
template <class T> T tex1Dfetch(cudaTextureObject_t handle, int x, WARPWATCH_SITE) {
  return warpwatch_emulator::texel<T>(handle, site, [x](const __hip_texture& texture, int channel) {
    return size_t(x) < texture.texels.size[0] ? warpwatch_emulator::channel_at(texture, {x, 0, 0}, channel) : 0;
  });
}
