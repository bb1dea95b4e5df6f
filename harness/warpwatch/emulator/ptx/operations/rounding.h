// What the instructions on floats share. All but f64 are worked out in a double, and then rounded once.
#pragma once
#include <math.h>

#include "operations.h"

namespace warpwatch_ptx {

constexpr u32 canonical_nan = 0x7FFFFFFF;

inline f32 flush_if_asked(f32 value, u32 how) {
  return how & ftz && !(BITS32(value) & 0x7F800000) ? FLOAT32(BITS32(value) & 0x80000000) : value;
}

inline f64 limit_if_asked(f64 value, u32 how) {
  if (how & sat) return value > 1 ? 1 : value > 0 ? value : 0;
  return how & relu && value <= 0 ? 0 : value;
}

// A NaN loses unless `how` says otherwise, and -0 is less than +0.
template <class Float>
Float extreme(Float a, Float b, bool wants_greater, u32 how) {
  bool signs_differ = signbit(a) != signbit(b);
  if (how & xorsign) a = fabs(a), b = fabs(b);
  if (how & NaN && isunordered(a, b)) return a + b;
  bool is_a_less = a == b ? signbit(a) : a < b;
  Float result = a != a ? b : b != b ? a : is_a_less == wants_greater ? b : a;
  return how & xorsign && signs_differ ? -result : result;
}

}  // namespace warpwatch_ptx
