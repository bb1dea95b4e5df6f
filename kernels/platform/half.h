// fp16 as a storage type. Arithmetic is done in float.
#pragma once

#include "platform/runtime.h"

#if KERNELS_PTX
#include <cuda_fp16.h>
#endif

namespace kernels {

#if KERNELS_PTX
using Half = __half;
__device__ inline uint16_t bits_of(Half value) { return __half_as_ushort(value); }
__device__ inline Half half_from_bits(uint16_t bits) { return __ushort_as_half(bits); }
#else
using Half = _Float16;
__device__ inline uint16_t bits_of(Half value) { return __builtin_bit_cast(uint16_t, value); }
__device__ inline Half half_from_bits(uint16_t bits) { return __builtin_bit_cast(Half, bits); }
#endif

__device__ inline void atomic_add(float* target, float addend) { atomicAdd(target, addend); }

__device__ inline void atomic_add(Half* target, Half addend) {
#if KERNELS_PTX
  atomicAdd(target, addend);
#else
  // Not every AMD architecture has a 16-bit atomic, so swap the word that holds the target.
  const int shift = is_aligned(target, 4) ? 0 : 16;
  unsigned* word = reinterpret_cast<unsigned*>(target - shift / 16);
  unsigned seen = *word, expected;
  do {
    expected = seen;
    const Half sum = Half(float(half_from_bits(expected >> shift)) + float(addend));
    seen = atomicCAS(word, expected, (expected & ~(0xffffu << shift)) | unsigned(bits_of(sum)) << shift);
  } while (seen != expected);
#endif
}

}  // namespace kernels
