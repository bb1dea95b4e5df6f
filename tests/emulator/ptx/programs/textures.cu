// Textures and surfaces, held against the formulas of CUDA's programming guide. It passes on a GPU too.
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>

#include "device_scenario.h"

#define OK(call) EXPECT((call) == cudaSuccess)

enum Kind { fetch, in_1d, in_2d, in_3d, layered_1d, layered_2d, cube, level, gather };
constexpr int width = 8, height = 4, depth = 6;

__global__ void sample(Kind kind, cudaTextureObject_t texture, const float3* places, float4* out) {
  float3 p = places[threadIdx.x];
  float4& value = out[threadIdx.x];
  if (kind == fetch) value.x = tex1Dfetch<float>(texture, int(p.x));
  if (kind == in_1d) value.x = tex1D<float>(texture, p.x);
  if (kind == in_2d) value = tex2D<float4>(texture, p.x, p.y);
  if (kind == in_3d) value.x = tex3D<float>(texture, p.x, p.y, p.z);
  if (kind == layered_1d) value.x = tex1DLayered<float>(texture, p.x, int(p.z));
  if (kind == layered_2d) value.x = tex2DLayered<float>(texture, p.x, p.y, int(p.z));
  if (kind == cube) value.x = texCubemap<float>(texture, p.x, p.y, p.z);
  if (kind == level) value.x = tex2DLod<float>(texture, p.x, p.y, p.z);
  if (kind == gather) value = tex2Dgather<float4>(texture, p.x, p.y, 0);
}

std::vector<float4> sampled(Kind kind, cudaResourceDesc resource, cudaTextureDesc rules, std::vector<float3> places) {
  cudaTextureObject_t texture;
  OK(cudaCreateTextureObject(&texture, &resource, &rules, nullptr));
  float3* on_device = zeros<float3>(places.size());
  float4* out = zeros<float4>(places.size());
  OK(cudaMemcpy(on_device, places.data(), places.size() * sizeof(float3), cudaMemcpyHostToDevice));
  sample<<<1, places.size()>>>(kind, texture, on_device, out);
  std::vector<float4> values = fetched(out, places.size());
  OK(cudaDestroyTextureObject(texture));
  return values;
}

// Linear in each coordinate, so a filter's result between texels is this formula's too.
float formula(float x, float y = 0, float z = 0) { return 1 + x + 16 * y + 128 * z; }

template <class T>
void fill(cudaArray_t array, cudaExtent size, T (*texel)(int, int, int)) {
  size = {size.width, std::max<size_t>(size.height, 1), std::max<size_t>(size.depth, 1)};
  std::vector<T> values;
  for (size_t i = 0; i < size.width * size.height * size.depth; ++i)
    values.push_back(texel(i % size.width, i / size.width % size.height, i / size.width / size.height));
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {values.data(), size.width * sizeof(T), size.width, size.height};
  copy.dstArray = array, copy.extent = size, copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
}

float plain(int x, int y, int z) { return formula(x, y, z); }

template <class T = float>
cudaResourceDesc array_of(cudaExtent size, unsigned flags = 0, T (*texel)(int, int, int) = plain,
                          cudaChannelFormatDesc format = cudaCreateChannelDesc<T>()) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  OK(cudaMalloc3DArray(&resource.res.array.array, &format, size, flags));
  fill(resource.res.array.array, size, texel);
  return resource;
}

cudaTextureDesc rules_of(cudaTextureAddressMode mode, cudaTextureFilterMode filter = cudaFilterModePoint,
                         bool is_normalized = false) {
  cudaTextureDesc rules{{mode, mode, mode}, filter};
  rules.normalizedCoords = is_normalized;
  return rules;
}
const cudaTextureDesc nearest = rules_of(cudaAddressModeClamp),
                      linear = rules_of(cudaAddressModeClamp, cudaFilterModeLinear);

SCENARIO(linear_memory) {
  float values[] = {5, 6, 7, 8}, *memory = zeros<float>();
  OK(cudaMemcpy(memory, values, sizeof values, cudaMemcpyHostToDevice));
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {memory, cudaCreateChannelDesc<float>(), 3 * sizeof(float)};
  auto got = sampled(fetch, resource, nearest, {{0}, {2}, {3}, {-1}});
  EXPECT(got[0].x == 5 && got[1].x == 7 && got[2].x == 0 && got[3].x == 0);

  OK(cudaMemcpy(memory + 128, values, sizeof values, cudaMemcpyHostToDevice));
  resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {memory, cudaCreateChannelDesc<float>(), 3, 2, 512};
  EXPECT(sampled(in_2d, resource, nearest, {{9, 1.5}})[0].x == 7);
}

SCENARIO(addressing) {
  cudaResourceDesc row = array_of({width});
  std::vector<float3> places;
  for (int i = -2 * width; i < 3 * width; ++i) places.push_back({(i + 0.5f) / width});
  for (auto mode : {cudaAddressModeWrap, cudaAddressModeMirror, cudaAddressModeClamp, cudaAddressModeBorder}) {
    cudaTextureDesc rules = rules_of(mode, cudaFilterModePoint, true);
    rules.borderColor[0] = 0.5;
    auto got = sampled(in_1d, row, rules, places);
    for (int i = -2 * width; i < 3 * width; ++i) {
      int wrapped = (i + 2 * width) % width, is_odd = (i + 2 * width) / width % 2;
      float expected = mode == cudaAddressModeWrap     ? formula(wrapped)
                       : mode == cudaAddressModeMirror ? formula(is_odd ? width - 1 - wrapped : wrapped)
                       : mode == cudaAddressModeClamp  ? formula(std::clamp(i, 0, width - 1))
                       : i == wrapped                  ? formula(i) : 0.5f;
      EXPECT(got[i + 2 * width].x == expected);
    }
  }
  // Coordinates that are not normalised are clamped, and do not wrap.
  EXPECT(sampled(in_1d, row, rules_of(cudaAddressModeWrap), {{width + 2.5f}})[0].x == formula(width - 1));
  // A filter at the edge takes half from the far side.
  EXPECT(sampled(in_1d, row, rules_of(cudaAddressModeWrap, cudaFilterModeLinear, true), {{0}})[0].x == formula(3.5));
}

SCENARIO(filtering) {
  std::vector<float3> places;
  for (int i = 0; i < 200; ++i) places.push_back({0.5f + i * 0.0331f, 0.5f + i % 12 * 0.25f, 0.5f + i % 9 * 0.5f});
  auto got = sampled(in_1d, array_of({width}), linear, places);
  for (int i = 0; i < 200; ++i) EXPECT(got[i].x == formula(roundf((places[i].x - 0.5f) * 256) / 256));
  // In more dimensions a GPU also rounds the products of weights, so these are quarters.
  for (float3& p : places) p.x = roundf(p.x * 4) / 4;
  auto flat = sampled(in_2d, array_of({width, height}), linear, places);
  auto solid = sampled(in_3d, array_of({width, height, depth}), linear, places);
  for (int i = 0; i < 200; ++i) {
    float3 p = places[i];
    EXPECT(flat[i].x == formula(p.x - 0.5f, p.y - 0.5f) && solid[i].x == formula(p.x - 0.5f, p.y - 0.5f, p.z - 0.5f));
  }
  float4 four = sampled(gather, array_of({width, height}, cudaArrayTextureGather), nearest, {{3, 2}})[0];
  EXPECT(four.x == formula(2, 2) && four.y == formula(3, 2) && four.z == formula(3, 1) && four.w == formula(2, 1));
}

SCENARIO(formats) {
  cudaTextureDesc scaled = nearest;
  scaled.readMode = cudaReadModeNormalizedFloat;
  auto signed_bytes = array_of<char4>({1, 1}, 0, [](int, int, int) { return char4{-128, -127, 127, 5}; });
  float4 got = sampled(in_2d, signed_bytes, scaled, {{}})[0];
  EXPECT(got.x == -1 && got.y == -1 && got.z == 1 && fabsf(got.w - 5 / 127.f) < 1e-4f);
  got = sampled(in_2d, signed_bytes, nearest, {{}})[0];
  int whole[4];
  memcpy(whole, &got, sizeof got);
  EXPECT(whole[0] == -128 && whole[3] == 5);
  got = sampled(in_2d, array_of<ushort2>({1, 1}, 0, [](int, int, int) { return ushort2{65535, 13107}; }), scaled,
                {{}})[0];
  EXPECT(got.x == 1 && fabsf(got.y - 0.2f) < 1e-6f);
  auto halves = array_of<__half>({1, 1}, 0, [](int, int, int) { return __half(-1.5f); }, cudaCreateChannelDescHalf());
  EXPECT(sampled(in_2d, halves, nearest, {{}})[0].x == -1.5f);
  cudaTextureObject_t refused;
  EXPECT(cudaCreateTextureObject(&refused, &signed_bytes, &linear, nullptr) == cudaErrorInvalidFilterSetting);
  cudaGetLastError();
}

SCENARIO(layers_and_cubes) {
  EXPECT(sampled(layered_1d, array_of({width, 0, depth}, cudaArrayLayered), linear, {{2, 0, 3}})[0].x ==
         formula(1.5, 0, 3));
  auto got = sampled(layered_2d, array_of({width, height, depth}, cudaArrayLayered), linear, {{2, 1, 4}, {0, 0, 99}});
  EXPECT(got[0].x == formula(1.5, 0.5, 4) && got[1].x == formula(0, 0, depth - 1));
  // Each direction is that of column 3 and row 1 of a face.
  const float s = 0.75f, t = -0.25f;
  got = sampled(cube, array_of({4, 4, 6}, cudaArrayCubemap), rules_of(cudaAddressModeClamp, cudaFilterModePoint, true),
                {{1, -t, -s}, {-1, -t, s}, {s, 1, t}, {s, -1, -t}, {s, -t, 1}, {-s, -t, -1}});
  for (int face = 0; face < 6; ++face) EXPECT(got[face].x == formula(3, 1, face));
}

SCENARIO(mipmaps) {
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {4, 4}, 3));
  for (size_t index = 0; index < 3; ++index) {
    cudaArray_t array;
    OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, index));
    fill(array, {4u >> index, 4u >> index}, plain);
  }
  cudaTextureDesc rules = rules_of(cudaAddressModeClamp, cudaFilterModePoint, true);
  rules.mipmapFilterMode = cudaFilterModeLinear, rules.maxMipmapLevelClamp = 2, rules.disableTrilinearOptimization = 1;
  auto got = sampled(level, resource, rules, {{0.9, 0.1, 0}, {0.9, 0.1, 1}, {0.9, 0.1, 7}, {0.9, 0.1, 0.5}});
  EXPECT(got[0].x == formula(3) && got[1].x == formula(1) && got[2].x == formula(0) && got[3].x == formula(2));
}

__global__ void shift(cudaSurfaceObject_t from, cudaSurfaceObject_t to) {
  int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
  float right = surf3Dread<float>(from, (x + 1) * 4, y, z, cudaBoundaryModeZero);
  float below = surf3Dread<float>(from, x * 4, y + 1, z, cudaBoundaryModeClamp);
  surf2DLayeredwrite(make_float2(right, below), to, x * 8, y, z);
  surf2DLayeredwrite(make_float2(-1, -1), to, (x + width) * 8, y, z, cudaBoundaryModeZero);
}

SCENARIO(surfaces) {
  cudaExtent size{width, height, depth};
  cudaResourceDesc from = array_of(size, cudaArraySurfaceLoadStore);
  cudaResourceDesc to =
      array_of<float2>(size, cudaArraySurfaceLoadStore | cudaArrayLayered, [](int, int, int) { return float2{}; });
  cudaSurfaceObject_t read, written;
  OK(cudaCreateSurfaceObject(&read, &from));
  OK(cudaCreateSurfaceObject(&written, &to));
  shift<<<1, dim3(width, height, depth)>>>(read, written);
  float2 got[depth][height][width];
  cudaMemcpy3DParms copy{to.res.array.array};
  copy.dstPtr = {got, sizeof got[0][0], width, height}, copy.extent = size, copy.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3D(&copy));
  for (int i = 0; i < width * height * depth; ++i) {
    int x = i % width, y = i / width % height, z = i / width / height;
    EXPECT(got[z][y][x].x == (x + 1 < width ? formula(x + 1, y, z) : 0));
    EXPECT(got[z][y][x].y == formula(x, std::min(y + 1, height - 1), z));
  }
}
