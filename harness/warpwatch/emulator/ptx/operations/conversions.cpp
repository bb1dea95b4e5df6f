// Widening floats, and rounding them to each narrower type.
#include "rounding.h"
#include "warpwatch_emulator/abi.h"

namespace warpwatch_ptx {
namespace {

struct ByteFormat {
  int fraction_bits, lowest_exponent;
  f64 highest;
};
ByteFormat byte_format(u32 how) { return how & e5m2 ? ByteFormat{2, -14, 57344} : ByteFormat{3, -6, 448}; }

}  // namespace

f32 flushed(f32 value) { return flush_if_asked(value, ftz); }

f32 widen_half(u16 bits, u32 how) {
  if (how & bfloat) return flush_if_asked(FLOAT32(u32(bits) << 16), how);
  return warpwatch_emulator::half_values[how & ftz && !(bits & 0x7C00) ? bits & 0x8000 : bits];
}

f32 widen_byte(u8 bits, u32 how) {
  if (how & e5m2) return widen_half(bits << 8, 0);
  if ((bits & 0x7F) == 0x7F) return FLOAT32(canonical_nan);
  return widen_half((bits & 0x80) << 8 | (bits & 0x7F) << 7, 0) * 256;  // A half's exponent has 8 more of bias.
}

f64 sum_to_odd(f64 a, f64 b) {
  f64 sum = a + b, part_of_b = sum - a, error = (a - (sum - part_of_b)) + (b - part_of_b);
  if (!islessgreater(error, 0.0)) return sum;
  return FLOAT64((BITS64(sum) - ((error < 0) != (sum < 0))) | 1);
}

f32 round_to_f32(f64 value, u32 how) {
  value = limit_if_asked(value, how);
  if (value != value) return FLOAT32(canonical_nan);
  // A GPU rounds as if exponents had no end, and then flushes.
  if (how & ftz && fabs(value) < 0x1p-126)
    return copysignf(fabsf(round_to_f32(2 * value, how & rounding_bits)) < 0x1p-125f ? 0 : 0x1p-126f, value);
  f32 result = value;
  if (u32 rounding = how & rounding_bits; rounding != rn && result != value) {
    bool wants_away = rounding == (value < 0 ? rm : rp), went_away = fabs(f64(result)) > fabs(value);
    result = FLOAT32(BITS32(result) + wants_away - went_away);
  }
  return result;
}

u32 round_to_tf32(f32 value, u32 how) {
  constexpr u32 dropped = 0x1FFF, infinity = 0x7F800000;
  if (value != value && !(how & rna)) return canonical_nan & ~dropped;
  u32 bits = how & relu && value <= 0 ? 0 : BITS32(value);
  if (how & rna) bits += isfinite(value) ? dropped / 2 + 1 : 0;
  else if ((how & rounding_bits) == rn) bits += dropped / 2 + (bits >> 13 & 1);
  if (how & satfinite && (bits & infinity) == infinity) bits = (bits & ~dropped) - 1;
  return bits & ~dropped;
}

u32 round_to_halves(f64 value, u32 how) {
  auto round = how & bfloat ? warpwatch_emulator::round_to_bfloat16 : warpwatch_emulator::round_to_half;
  auto rounding = warpwatch_emulator::Rounding(how & rounding_bits);
  value = limit_if_asked(value, how);
  u32 bits = round(value, rounding), infinity = how & bfloat ? 0x7F80 : 0x7C00, least_normal = infinity & -infinity;
  if (how & satfinite && (bits & 0x7FFF) == infinity) return bits - 1;
  if (!(how & ftz) || (bits & 0x7FFF) > least_normal) return bits;
  return (round(2 * value, rounding) & 0x7FFF) < 2 * least_normal ? bits & 0x8000 : bits;
}

u32 round_to_byte(f64 value, u32 how) {
  value = limit_if_asked(value, how);
  if (value != value) return 0x7F;
  ByteFormat format = byte_format(how);
  f64 magnitude = fmin(fabs(value), format.highest);
  int exponent = clamp_integer(int(BITS64(magnitude) >> 52) - 1023, format.lowest_exponent, 15);
  // The implicit one, and any carry from rounding, add themselves to the exponent.
  u32 significand = rint(ldexp(magnitude, format.fraction_bits - exponent));
  return (signbit(value) ? 0x80 : 0) | (((exponent - format.lowest_exponent) << format.fraction_bits) + significand);
}

f64 round_to_whole(f64 value, u32 how) {
  if (value != value) return value + value;  // That makes it quiet.
  switch (how & rounding_bits) {
    case rz: return trunc(value);
    case rm: return floor(value);
    case rp: return ceil(value);
    default: return rint(value);
  }
}

u64 round_to_signed(f64 value, u32 how, u32 bits, u64 for_nan) {
  if (value != value) return for_nan;
  u64 limit = u64(1) << (bits - 1);
  if (how != rz) value = round_to_whole(value, how);
  return value >= f64(limit) ? limit - 1 : value <= -f64(limit) ? -limit : s64(value);
}

u64 round_to_unsigned(f64 value, u32 how, u32 bits, u64 for_nan) {
  if (value != value) return for_nan;
  u64 highest = ~u64(0) >> (64 - bits);
  if (how != rz) value = round_to_whole(value, how);
  return value >= f64(highest) ? highest : value <= 0 ? 0 : u64(value);
}

}  // namespace warpwatch_ptx
