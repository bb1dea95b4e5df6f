// Conversions and shifts that C++ leaves undefined, and to which a GPU gives another answer than the host.
#include <math.h>

#include "state.h"

namespace warpwatch_emulator {
namespace {

// What the compiler's checks pass to their handlers.
struct CheckedType {
  uint16_t kind, info;
  int integer_bits() const { return 1 << (info >> 1); }
  bool is_signed() const { return info & 1; }
};
struct CheckedOperation {
  const char* file;
  uint32_t line, column;
  const CheckedType *first, *second;
};

Bits lowest_bits(Bits value, int bits) { return bits < 64 ? value & ((Bits(1) << bits) - 1) : value; }

Bits converted_by_host(volatile double value, int bits, bool is_signed) {
  if (bits == 64) return is_signed ? Bits(int64_t(value)) : uint64_t(value);
  return bits == 32 && !is_signed ? uint32_t(value) : Bits(int32_t(value));
}

}  // namespace

Bits convert_beyond_range(double value, bool is_double, int bits, bool is_signed, Site site) {
  if (architecture.is_amd && bits == 64)
    fail(site, "%g does not fit a 64-bit integer, and AMD's GPUs do not clamp it. Clamp it before the conversion",
         value);
  // Both vendors convert to a narrow type by way of 32 bits. AMD's go through int for an unsigned char.
  if (bits < 32) is_signed |= architecture.is_amd && bits == 8, bits = 32;
  Bits top = Bits(1) << (bits - 1);
  if (value != value) return !architecture.is_amd && (is_double || bits == 64) ? top : 0;
  if (value >= ldexp(1, bits - is_signed)) return is_signed ? top - 1 : top - 1 + top;
  if (value <= (is_signed ? -ldexp(1, bits - 1) : 0)) return is_signed ? -top : 0;
  return Bits(int64_t(value));
}

extern "C" void __ubsan_handle_float_cast_overflow(void* details, void* handle) {
  const CheckedOperation& cast = *static_cast<CheckedOperation*>(details);
  if (!on_launching_thread() || cast.second->integer_bits() > 64) return;
  float single;
  double value;
  memcpy(&single, &handle, sizeof single);
  memcpy(&value, &handle, sizeof value);
  if (cast.first->info > 64) value = double(*static_cast<long double*>(handle));
  else if (cast.first->info < 64) value = cast.first->info == 32 ? single : half_values[uint16_t(size_t(handle))];
  int bits = cast.second->integer_bits();
  bool is_signed = cast.second->is_signed();
  Site site(cast.file, cast.line);
  Bits on_gpu = convert_beyond_range(value, cast.first->info >= 64, bits, is_signed, site);
  if (lowest_bits(on_gpu ^ converted_by_host(value, bits, is_signed), bits))
    fail(site,
         "%g does not fit %s integer of %d bits, and this conversion would not give a GPU's answer. If that is meant, "
         "write it as a cast to the integer's type",
         value, is_signed ? "a signed" : "an unsigned", bits);
}

extern "C" void __ubsan_handle_shift_out_of_bounds(void* details, void* value, void* count) {
  const CheckedOperation& shift = *static_cast<CheckedOperation*>(details);
  int bits = shift.first->integer_bits();
  if (on_launching_thread() && bits <= 64 && lowest_bits(size_t(value), bits))
    fail(Site(shift.file, shift.line),
         "a shift of %d bits by %d would not give the answer of NVIDIA's GPUs, which shift every bit out. If that is "
         "meant, write it as x = x << n, with a plain name for n",
         bits, int(size_t(count)));
}

}  // namespace warpwatch_emulator
