// Texture and surface instructions on seeded operands. texture_samples.txt has what an H200 printed.
#include "device_scenario.h"

constexpr int samples = 12, side = 8, layers = 6;
enum Shape { line, plane, volume, stack, cube, gathered };
const char* const shape_names[] = {"line", "plane", "volume", "stack", "cube", "gathered"};

unsigned state = 1;
float uniform() { return ((state = state * 1664525 + 1013904223) >> 8) * 0x1p-24f; }

template <class T>
T* on_device(const std::vector<T>& values) {
  T* memory = zeros<T>(values.size());
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

// Coordinates reach as far again beyond each edge.
float* coordinates(float width) {
  std::vector<float> values(3 * samples);
  for (float& value : values) value = (3 * uniform() - 1) * width;
  return on_device(values);
}

template <class Texel>
cudaResourceDesc random_array(Shape shape, unsigned flags) {
  cudaExtent extent{side, size_t(shape == line ? 0 : side), size_t(shape >= volume && shape <= cube ? layers : 0)};
  flags |= shape == stack ? cudaArrayLayered : shape == cube ? cudaArrayCubemap : shape == gathered ? cudaArrayTextureGather : 0;
  std::vector<Texel> texels(side * side * layers);
  for (Texel& texel : texels) texel = uniform() * (sizeof(Texel) == 1 ? 256 : 1);
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<Texel>();
  EXPECT(!cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags));
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {texels.data(), side * sizeof(Texel), side, side};
  copy.dstArray = resource.res.array.array;
  copy.extent = {side, extent.height ? extent.height : 1, extent.depth ? extent.depth : 1};
  copy.kind = cudaMemcpyHostToDevice;
  EXPECT(!cudaMemcpy3D(&copy));
  return resource;
}

void print(const float* results) {
  for (float value : fetched(results, samples)) printf(" %.9g", value);
  puts("");
}

__global__ void sample(Shape shape, cudaTextureObject_t texture, const float* at, float* out) {
  int i = threadIdx.x;
  float x = at[3 * i], y = at[3 * i + 1], z = at[3 * i + 2];
  if (shape == line) out[i] = tex1D<float>(texture, x);
  if (shape == plane) out[i] = tex2D<float>(texture, x, y);
  if (shape == volume) out[i] = tex3D<float>(texture, x, y, z);
  if (shape == stack) out[i] = tex2DLayered<float>(texture, x, y, i % layers);
  if (shape == cube) out[i] = texCubemap<float>(texture, x - .5f, y - .5f, z - .5f);
  if (shape != gathered) return;
  float4 four = tex2Dgather<float4>(texture, x, y);
  out[i] = (&four.x)[i % 4];
}

template <class Texel>
void sample_all(const char* type) {
  float* results = zeros<float>(samples);
  for (Shape shape : {line, plane, volume, stack, cube, gathered})
    for (int mode = 0; mode < 16; ++mode) {
      cudaTextureDesc how{};
      for (auto& axis : how.addressMode) axis = cudaTextureAddressMode(mode % 4);
      how.filterMode = cudaTextureFilterMode(mode / 4 % 2);
      how.normalizedCoords = mode / 8;
      how.readMode = cudaTextureReadMode(sizeof(Texel) == 1);
      if (shape == cube && (mode % 4 != cudaAddressModeClamp || !how.normalizedCoords)) continue;
      cudaResourceDesc resource = random_array<Texel>(shape, 0);
      cudaTextureObject_t texture;
      EXPECT(!cudaCreateTextureObject(&texture, &resource, &how, nullptr));
      sample<<<1, samples>>>(shape, texture, coordinates(how.normalizedCoords ? 1 : side), results);
      printf("%s-%s-%d-%s", shape_names[shape], type, mode, how.filterMode && shape != gathered ? "filtered" : "exact");
      print(results);
    }
}

SCENARIO(textures) {
  sample_all<float>("float");
  sample_all<unsigned char>("byte");
}

__global__ void touch(int step, cudaSurfaceObject_t surface, cudaTextureObject_t texture, const float* at, float* out) {
  int i = threadIdx.x, x = 4 * int(at[3 * i] / 2), y = at[3 * i + 1] / 2, size;
  if (step == 0) out[i] = surf2Dread<float>(surface, x, y, cudaBoundaryModeZero);
  if (step == 1) out[i] = surf2Dread<float>(surface, x, y, cudaBoundaryModeClamp);
  if (step == 2) surf2Dwrite(at[i], surface, 4 * (i - 2), y, cudaBoundaryModeZero);
  if (step == 3) for (int row = out[i] = 0; row < side; ++row) out[i] += surf2Dread<float>(surface, 4 * (i % side), row);
  if (step != 4) return;
  if (i % 2) asm("suq.width.b32 %0, [%1];" : "=r"(size) : "l"(surface));
  else asm("txq.height.b32 %0, [%1];" : "=r"(size) : "l"(texture));
  out[i] = size;
}

SCENARIO(surfaces) {
  cudaResourceDesc resource = random_array<float>(plane, cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t surface;
  cudaTextureObject_t texture;
  cudaTextureDesc how{};
  EXPECT(!cudaCreateSurfaceObject(&surface, &resource) && !cudaCreateTextureObject(&texture, &resource, &how, nullptr));
  float* results = zeros<float>(samples);
  for (int step = 0; step < 15; ++step) {
    touch<<<1, samples>>>(step % 5, surface, texture, coordinates(side), results);
    printf("surface-%d-exact", step);
    print(results);
  }
}
