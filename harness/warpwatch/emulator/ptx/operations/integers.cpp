// Instructions on integers and their bits.
#include "operations.h"

namespace warpwatch_ptx {
namespace {

u64 low_bits(u32 count) { return count < 64 ? (u64(1) << count) - 1 : ~u64(0); }
s32 byte_of(u32 word, int index, bool is_signed) { return is_signed ? s8(word >> 8 * index) : u8(word >> 8 * index); }

}  // namespace

s64 clamp_integer(s64 value, s64 lowest, s64 highest) {
  return value < lowest ? lowest : value > highest ? highest : value;
}

u32 dot_product4(u32 a, u32 b, bool is_a_signed, bool is_b_signed) {
  auto product = [&](int index) { return byte_of(a, index, is_a_signed) * byte_of(b, index, is_b_signed); };
  return product(0) + product(1) + product(2) + product(3);
}

u32 dot_product2(u32 a, u32 b, bool is_a_signed, bool is_b_signed) {
  s32 low = is_a_signed ? s16(a) : u16(a), high = is_a_signed ? s16(a >> 16) : u16(a >> 16);
  return low * byte_of(b, 0, is_b_signed) + high * byte_of(b, 1, is_b_signed);
}

u32 permute_bytes(u32 low, u32 high, u32 selectors) {
  u64 bytes = u64(high) << 32 | low;
  u32 result = 0;
  for (int index = 0; index < 4; ++index, selectors >>= 4) {
    s8 byte = bytes >> 8 * (selectors & 7);
    result |= u32(u8(selectors & 8 ? byte >> 7 : byte)) << 8 * index;
  }
  return result;
}

u32 find_nth_bit(u32 mask, u32 base, s32 offset) {
  if (!offset) return base < 32 && mask >> base & 1 ? base : ~0u;
  s32 step = offset > 0 ? 1 : -1;
  for (u32 position = base; position < 32; position += step)
    if (mask >> position & 1 && !(offset -= step)) return position;
  return ~0u;
}

u64 reverse_bits(u64 value) {
  value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
  value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
  value = (value & 0x0F0F0F0F0F0F0F0F) << 4 | (value >> 4 & 0x0F0F0F0F0F0F0F0F);
  return __builtin_bswap64(value);
}

u64 extract_field(u64 value, u32 start, u32 length) { return start < 64 ? value >> start & low_bits(length) : 0; }

s64 extract_signed_field(s64 value, u32 start, u32 length) {
  if (!length) return 0;
  u32 unused = length < 64 ? 64 - length : 0;
  return s64(u64(value >> (start < 64 ? start : 63)) << unused) >> unused;
}

u64 insert_field(u64 field, u64 value, u32 start, u32 length) {
  if (start >= 64) return value;
  u64 mask = low_bits(length) << start;
  return (value & ~mask) | (field << start & mask);
}

}  // namespace warpwatch_ptx
