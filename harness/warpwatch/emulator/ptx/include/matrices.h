// The tensor cores' instructions. Each pointer is to a copy of the calling lane's registers.
#pragma once
#include "kernel.h"

namespace warpwatch_ptx {

enum class Number : u8 { f16, bf16, tf32, f32, f64, e4m3, e5m2, s32, s8, u8, s4, u4, b1 };

// A matrix that is spread over a warp. A line is a row of A or of the sums, or a column of B.
//
// It is cut into tiles of 8 lines by 4 runs of elements, and lane l has run l % 4 of line l / 4 of each tile. The
// registers go down `height` tiles, then along those lines, and then on to the next lines. b1 counts whole words.
struct Fragment {
  Number type;
  u16 lines, length;
  u8 run, height;
};

struct Product {
  Fragment a, b, c;
  Number result;
  bool saturates, counts_differences, negates;
  u8 rounding;  // As in operations.h.
};

// The lines of a matrix in shared memory lie along its rows of 16 bytes, unless it is transposed.
struct SharedMatrix {
  u64 descriptor;
  bool is_transposed;
};

#pragma GCC visibility push(default)

void load_tiles(u64 row, u32 count, bool transposes, u32* registers, u32 site);
void store_tiles(u64 row, u32 count, bool transposes, u32* registers, u32 site);
u32 transpose_tile(u32 value, u32 site);

// `stride` counts bytes. The fragment's lines lie one after another in memory, unless it is transposed.
void load_fragment(const Fragment& fragment, bool is_transposed, u64 address, s64 stride, void* registers, u32 site);
void store_fragment(const Fragment& fragment, bool is_transposed, u64 address, s64 stride, void* registers, u32 site);

void multiply_fragments(const Product& product, const void* a, const void* b, const void* c, void* d, u32 site);
// mma.m8n8k4 on halves makes four products, with eight lanes each. An input is transposed unless it is .row.col.
void multiply_in_quarters(const Product& product, bool is_a_transposed, bool is_b_transposed, const void* a,
                          const void* b, const void* c, void* d, u32 site);
// The calling warp's 16 rows of a wgmma. A is in shared memory if `held_a` is null.
void multiply_from_shared(const Product& product, const void* held_a, SharedMatrix a, SharedMatrix b, bool keeps_sums,
                          void* sums, u32 site);

#pragma GCC visibility pop

}  // namespace warpwatch_ptx
