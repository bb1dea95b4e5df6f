// The scalar instructions that are more than one expression of C++. operations/ defines them.
#pragma once
#include "kernel.h"

namespace warpwatch_ptx {

// `how` is a set of these. Most are PTX's modifiers of the same names.
enum : u32 {
  rn = 0, rz = 1, rm = 2, rp = 3, rounding_bits = 3,
  rna = 1 << 2,
  ftz = 1 << 3,
  sat = 1 << 4,
  relu = 1 << 5,
  satfinite = 1 << 6,
  NaN = 1 << 7,
  xorsign = 1 << 8,
  bfloat = 1 << 9,  // The halves are bfloat16.
  paired = 1 << 10,  // A register holds two of them.
  e4m3 = 0, e5m2 = 1 << 11,
};

#pragma GCC visibility push(default)
#define PURE __attribute__((const))

PURE s64 clamp_integer(s64 value, s64 lowest, s64 highest);
PURE u32 dot_product4(u32 a, u32 b, bool is_a_signed, bool is_b_signed);
PURE u32 dot_product2(u32 a, u32 b, bool is_a_signed, bool is_b_signed);
PURE u32 permute_bytes(u32 low, u32 high, u32 selectors);
PURE u32 find_nth_bit(u32 mask, u32 base, s32 offset);
PURE u64 reverse_bits(u64 value);
PURE u64 extract_field(u64 value, u32 start, u32 length);
PURE s64 extract_signed_field(s64 value, u32 start, u32 length);
PURE u64 insert_field(u64 field, u64 value, u32 start, u32 length);

#define ARITHMETIC(family, type)                             \
  PURE type family##_add(type a, type b, u32 how);           \
  PURE type family##_sub(type a, type b, u32 how);           \
  PURE type family##_mul(type a, type b, u32 how);           \
  PURE type family##_fma(type a, type b, type c, u32 how);   \
  PURE type family##_min(type a, type b, u32 how);           \
  PURE type family##_max(type a, type b, u32 how);
ARITHMETIC(f32, f32)
ARITHMETIC(f64, f64)
ARITHMETIC(halves, u32)
#undef ARITHMETIC

PURE f32 f32_div(f32 a, f32 b, u32 how);
PURE f32 f32_quick_div(f32 a, f32 b, u32 how);
PURE f32 f32_rcp(f32 a, u32 how);
PURE f32 f32_sqrt(f32 a, u32 how);
PURE f32 f32_rsqrt(f32 a, u32 how);
PURE f32 f32_sin(f32 a, u32 how);
PURE f32 f32_cos(f32 a, u32 how);
PURE f32 f32_lg2(f32 a, u32 how);
PURE f32 f32_ex2(f32 a, u32 how);
PURE f32 f32_tanh(f32 a, u32 how);
PURE f32 f32_abs(f32 a, u32 how);
PURE f32 f32_neg(f32 a, u32 how);

PURE f64 f64_div(f64 a, f64 b, u32 how);
PURE f64 f64_rcp(f64 a, u32 how);
PURE f64 f64_sqrt(f64 a, u32 how);
// These read and write only the upper 32 bits.
PURE f64 coarse_rcp(f64 a);
PURE f64 coarse_rsqrt(f64 a);

PURE u32 halves_ex2(u32 a, u32 how);
PURE u32 halves_tanh(u32 a, u32 how);
PURE u32 halves_abs(u32 a, u32 how);
PURE u32 halves_neg(u32 a, u32 how);

PURE f32 flushed(f32 value);
PURE f32 widen_half(u16 bits, u32 how);
PURE f32 widen_byte(u8 bits, u32 how);
// An inexact sum gets an odd last bit, so that rounding it to a narrower type gives what the exact sum would.
PURE f64 sum_to_odd(f64 a, f64 b);
PURE f32 round_to_f32(f64 value, u32 how);
PURE u32 round_to_tf32(f32 value, u32 how);
PURE u32 round_to_halves(f64 value, u32 how);
PURE u32 round_to_byte(f64 value, u32 how);
PURE f64 round_to_whole(f64 value, u32 how);
PURE u64 round_to_signed(f64 value, u32 how, u32 bits, u64 for_nan);
PURE u64 round_to_unsigned(f64 value, u32 how, u32 bits, u64 for_nan);

#undef PURE
#pragma GCC visibility pop

}  // namespace warpwatch_ptx
