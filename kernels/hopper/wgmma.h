// sums[64, kColumns] += left[64, 16] * right[kColumns, 16] transposed, by four warps together and asynchronously.
//
// Warp w holds rows 16 w to 16 w + 15. In lane l, sums[4 j + 2 h + e] is row l / 4 + 8 h, column 8 j + 2 (l % 4) + e.
#pragma once

#include "platform/runtime.h"

namespace kernels::hopper {

// Rows of 128 bytes in the copy engine's 128-byte swizzle, so groups of eight rows lie 1024 bytes apart.
__device__ inline uint64_t describe_operand(uint32_t address) {
  constexpr uint64_t kSwizzle128 = uint64_t(1) << 62, kGroupStride = uint64_t(1024 / 16) << 32;
  return kSwizzle128 | kGroupStride | (address & 0x3ffff) / 16;
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kStillRunning>
__device__ inline void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kStillRunning) : "memory");
}

// Keeps the compiler from moving reads of the sums above the wait for them.
template <int kCount>
__device__ inline void pin(float (&sums)[kCount]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 16)
#define FIRST_32                                                           \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NEXT_32                                                                      \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define LAST_64                                                                                  \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "             \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "             \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define WGMMA(shape, sums, operands, keep)                                                                      \
  "{ .reg .pred keep; setp.ne.b32 keep, " keep ", 0; wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 {" sums \
  "}, " operands ", keep, 1, 1, 0, 0; }"

// Without `keep` the old sums are dropped.
__device__ inline void add_product(float (&sums)[32], uint64_t left, uint64_t right, int keep) {
  asm volatile(WGMMA("m64n64k16", FIRST_32, "%32, %33", "%34") : SUMS_32(0) : "l"(left), "l"(right), "r"(keep));
}

__device__ inline void add_product(float (&sums)[64], uint64_t left, uint64_t right, int keep) {
  asm volatile(WGMMA("m64n128k16", FIRST_32 ", " NEXT_32, "%64, %65", "%66")
               : SUMS_32(0), SUMS_32(32)
               : "l"(left), "l"(right), "r"(keep));
}

__device__ inline void add_product(float (&sums)[128], uint64_t left, uint64_t right, int keep) {
  asm volatile(WGMMA("m64n256k16", FIRST_32 ", " NEXT_32 ", " LAST_64, "%128, %129", "%130")
               : SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96)
               : "l"(left), "l"(right), "r"(keep));
}

#undef WGMMA
#undef LAST_64
#undef NEXT_32
#undef FIRST_32
#undef SUMS_32
#undef SUMS_16
#undef SUMS_4

}  // namespace kernels::hopper
