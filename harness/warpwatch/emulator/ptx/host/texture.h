// What a texture or surface object's handle stands for.
#pragma once
#include "host.h"
#include "textures.h"

namespace warpwatch_host {

struct Image {
  const char* data;
  long size[3];  // In texels. The third counts depth, or layers and faces.
  size_t pitch;
};

struct Texture {
  cudaResourceDesc resource;
  cudaTextureDesc rules;
  cudaChannelFormatDesc format;
  std::vector<Image> levels;
};

// A handle is an index here. Kernels read it with no lock, so it never moves.
constexpr size_t most_textures = 1 << 20;
extern Texture* textures[most_textures];

}  // namespace warpwatch_host
