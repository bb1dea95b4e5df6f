// Instructions on f32. A quotient or a root in a double is never so near a float as to round the wrong way.
#include "rounding.h"

namespace warpwatch_ptx {
namespace {

f64 input(f32 value, u32 how) { return flush_if_asked(value, how); }

// Rounding down, a sum of zero is negative unless both terms are positive.
f64 sum_for_rounding(f64 a, f64 b, u32 how) {
  return (how & rounding_bits) == rm ? -sum_to_odd(-a, -b) : sum_to_odd(a, b);
}

// Programs built for fast math flush in every instruction, though few values are anywhere near that small.
bool is_plain(f32 result, u32 how, f32 a, f32 b, f32 c = 0) {
  auto is_subnormal = [](f32 value) { return (BITS32(value) << 1) - 1 < 0x00FFFFFF; };
  return how == ftz && fabsf(result) > 0x1p-126f && !(is_subnormal(a) || is_subnormal(b) || is_subnormal(c));
}

}  // namespace

f32 f32_add(f32 a, f32 b, u32 how) {
  if (f32 sum = a + b; is_plain(sum, how, a, b)) return sum;
  return round_to_f32(sum_for_rounding(input(a, how), input(b, how), how), how);
}

f32 f32_mul(f32 a, f32 b, u32 how) {
  if (f32 product = a * b; is_plain(product, how, a, b)) return product;
  return round_to_f32(input(a, how) * input(b, how), how);
}

f32 f32_fma(f32 a, f32 b, f32 c, u32 how) {
  // Rounding twice goes wrong only from a double that lies halfway between two floats.
  f64 sum = f64(a) * b + c;
  if (u32(BITS64(sum)) << 3 != 0x80000000 && is_plain(sum, how, a, b, c)) return sum;
  return round_to_f32(sum_for_rounding(input(a, how) * input(b, how), input(c, how), how), how);
}

f32 f32_sub(f32 a, f32 b, u32 how) { return f32_add(a, -b, how); }
f32 f32_div(f32 a, f32 b, u32 how) { return round_to_f32(input(a, how) / input(b, how), how); }
f32 f32_rcp(f32 a, u32 how) { return f32_div(1, a, how); }

// A GPU multiplies by the reciprocal, which it flushes to zero if that is subnormal.
f32 f32_quick_div(f32 a, f32 b, u32 how) {
  return fabsf(b) > 0x1p126f ? f32_mul(a, copysignf(0, b), how) : f32_div(a, b, how);
}

f32 f32_sqrt(f32 a, u32 how) { return round_to_f32(sqrt(input(a, how)), how); }
f32 f32_rsqrt(f32 a, u32 how) { return round_to_f32(1 / sqrt(input(a, how)), how); }
f32 f32_sin(f32 a, u32 how) { return round_to_f32(sinf(flush_if_asked(a, how)), how); }
f32 f32_cos(f32 a, u32 how) { return round_to_f32(cosf(flush_if_asked(a, how)), how); }
f32 f32_lg2(f32 a, u32 how) { return round_to_f32(log2f(flush_if_asked(a, how)), how); }
f32 f32_ex2(f32 a, u32 how) { return round_to_f32(exp2f(flush_if_asked(a, how)), how); }
f32 f32_tanh(f32 a, u32 how) { return round_to_f32(tanhf(flush_if_asked(a, how)), how); }
f32 f32_abs(f32 a, u32 how) { return fabsf(flush_if_asked(a, how)); }
f32 f32_neg(f32 a, u32 how) { return -flush_if_asked(a, how); }

f32 f32_min(f32 a, f32 b, u32 how) {
  f32 result = extreme(flush_if_asked(a, how), flush_if_asked(b, how), false, how);
  return result == result ? result : FLOAT32(canonical_nan);
}

f32 f32_max(f32 a, f32 b, u32 how) {
  f32 result = extreme(flush_if_asked(a, how), flush_if_asked(b, how), true, how);
  return result == result ? result : FLOAT32(canonical_nan);
}

}  // namespace warpwatch_ptx
