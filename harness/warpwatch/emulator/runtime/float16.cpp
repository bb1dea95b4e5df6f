// Conversions of half and bfloat16, in integer arithmetic so that every host rounds alike.
#include "state.h"

namespace warpwatch_emulator {

float half_values[65536];

namespace {

// Runs before the constructors of the user's own globals.
__attribute__((constructor(101))) void tabulate_halves() {
  for (uint32_t half = 0; half < 65536; ++half) {
    uint32_t exponent = half >> 10 & 31, fraction = half & 1023;
    uint32_t bits = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
    float magnitude = fraction * 0x1p-24f;
    if (exponent) memcpy(&magnitude, &bits, sizeof bits);
    half_values[half] = half >> 15 ? -magnitude : magnitude;
  }
}

template <int fraction_bits>
unsigned short round_to_16_bits(double value, Rounding rounding) {
  constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  constexpr uint64_t infinity = (2 * bias + 1) << fraction_bits, implicit_one = uint64_t(1) << 52;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  unsigned sign = bits >> 48 & 0x8000;
  int exponent = int(bits >> 52 & 2047) - 1023 + bias;
  if (value != value) return 0x7FFF;
  if (value == 0) return sign;
  if (exponent == 1024 + bias) return sign | infinity;

  int dropped_bits = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (dropped_bits > 62) dropped_bits = 62;
  uint64_t significand = (bits & (implicit_one - 1)) | implicit_one, unit = uint64_t(1) << dropped_bits;
  bool away = rounding == (sign ? Rounding::down : Rounding::up);
  uint64_t nudge = rounding == Rounding::nearest ? unit / 2 - 1 + (significand >> dropped_bits & 1)
                   : away                        ? unit - 1
                                                 : 0;
  // The implicit one, and any carry from rounding, add themselves to the exponent.
  uint64_t result =
      (uint64_t(exponent < 1 ? 0 : exponent - 1) << fraction_bits) + ((significand + nudge) >> dropped_bits);
  if (result >= infinity) result = rounding == Rounding::nearest || away ? infinity : infinity - 1;
  return sign | result;
}

}  // namespace

unsigned short round_to_half(double value, Rounding rounding) { return round_to_16_bits<10>(value, rounding); }
unsigned short round_to_bfloat16(double value, Rounding rounding) { return round_to_16_bits<7>(value, rounding); }

}  // namespace warpwatch_emulator
