// Textures and surfaces. The host's side of the stand-in defines these, since it knows what a handle describes.
#pragma once
#include "kernel.h"

namespace warpwatch_ptx {

struct Lookup {
  int dimensions;  // Of a cube, the three of its direction.
  bool is_cube, is_whole;  // Whole coordinates number the texels, and are in `offset` alone.
  int gathered;  // The one channel that is taken from four texels, or -1.
  u32 layer;
  f32 at[3];
  s32 offset[3];
  f32 level;
  bool has_slopes;
  f32 slopes[2][3];
};

enum class Query { width, height, depth, array_size, num_mipmap_levels, normalized_coords };
enum class OutOfRange { trap, clamp, zero };

#pragma GCC visibility push(default)
void sample_texture(u64 handle, const Lookup& lookup, u32* channels, u32 site);
u32 query_texture(u64 handle, Query query, u32 level, u32 site);
// `x` counts bytes, and `z` is a depth or a layer. The address is 0 where there is nothing to read or write.
u64 surface_address(u64 handle, s32 x, s32 y, s32 z, u32 bytes, OutOfRange rule, u32 site);
#pragma GCC visibility pop

}  // namespace warpwatch_ptx
