// Products of matrices. Inputs narrower than f64 are widened to f32, in which each product of two of them is exact,
// and so is each sum of integers. The sums that were there before are added last.
#include <math.h>
#include <string.h>

#include "fragments.h"
#include "operations.h"
#include "warpwatch_emulator/abi.h"

namespace warpwatch_ptx {
namespace {

constexpr int most_rows = 32, most_columns = 256, most_depth = 64;

// One warp works at a time. The columns are packed as closely as each product allows, to spare the cache.
alignas(16) f32 left_matrix[most_rows * most_depth], right_matrix[most_depth * most_columns];
alignas(16) f32 products[most_rows * most_columns];

struct Factors {
  const Product& product;
  const void *a, *b, *c;  // With no c, the sums start from zero.
  void* d;
};

template <class T>
T element_at(const void* elements, int index) {
  T value;
  memcpy(&value, static_cast<const char*>(elements) + index * sizeof value, sizeof value);
  return value;
}

template <class T>
void put_element(void* elements, int index, T value) {
  memcpy(static_cast<char*>(elements) + index * sizeof value, &value, sizeof value);
}

template <Number type>
f32 widened(u32 word, int index) {
  constexpr int bits = bits_of(type);
  u32 raised = word << (32 - bits - index * bits), own = raised >> (32 - bits);
  switch (type) {
    case Number::f16: return warpwatch_emulator::half_values[own & 0xFFFF];
    case Number::bf16: return FLOAT32(own << 16);
    case Number::tf32: return FLOAT32(own & ~0x1FFFu);
    case Number::e4m3: return widen_byte(own, e4m3);
    case Number::e5m2: return widen_byte(own, e5m2);
    case Number::s8: case Number::s4: return s32(raised) >> (32 - bits);
    case Number::u8: case Number::u4: return s32(own);
    default: return FLOAT32(own);
  }
}

// Widens one word to every `step`th float.
template <Number type>
struct Widening {
  void operator()(u32 word, f32* to, int step) const {
    constexpr int count = 32 / bits_of(type);
#pragma GCC unroll 8
    for (int index = 0; index < count; ++index) to[index * step] = widened<type>(word, index);
  }
};

template <class Work>
void with_widening(Number type, Work work) {
  switch (type) {
    case Number::f16: return work(Widening<Number::f16>());
    case Number::bf16: return work(Widening<Number::bf16>());
    case Number::tf32: return work(Widening<Number::tf32>());
    case Number::e4m3: return work(Widening<Number::e4m3>());
    case Number::e5m2: return work(Widening<Number::e5m2>());
    case Number::s8: return work(Widening<Number::s8>());
    case Number::u8: return work(Widening<Number::u8>());
    case Number::s4: return work(Widening<Number::s4>());
    case Number::u4: return work(Widening<Number::u4>());
    default: return work(Widening<Number::b1>());
  }
}

// Where a factor goes: A with its lines as rows, and B with its lines as columns.
struct Side {
  const Fragment& fragment;
  const void* Factors::*registers;
  f32* matrix;
  int line_step, depth_step;
};
Side left_side(const Product& product) { return {product.a, &Factors::a, left_matrix, product.a.length, 1}; }
Side right_side(const Product& product) { return {product.b, &Factors::b, right_matrix, 1, product.b.lines}; }

void gather(void* const* lanes, const Side side) {
  with_widening(side.fragment.type, [=](auto widen) {
    each_run(side.fragment, [=](int lane, int index, int line, int start) {
      u32 word = element_at<u32>(of_lane<Factors>(lanes, lane).*side.registers, index);
      widen(word, side.matrix + line * side.line_step + start * side.depth_step, side.depth_step);
    });
  });
}

// Four rows by eight columns of sums stay in the host's vector registers.
void multiply_floats(int rows, int columns, int depth) {
  typedef f32 Four __attribute__((vector_size(16), may_alias));
  for (int column = 0; column < columns; column += 8) {
    for (int top = 0; top < rows; top += 4) {
      Four sums[4][2] = {};
      for (int k = 0; k < depth; ++k) {
        const Four* right = reinterpret_cast<Four*>(right_matrix + k * columns + column);
#pragma GCC unroll 4
        for (int row = 0; row < 4; ++row) {
          f32 left = left_matrix[(top + row) * depth + k];
          sums[row][0] += left * right[0], sums[row][1] += left * right[1];
        }
      }
#pragma GCC unroll 4
      for (int row = 0; row < 4; ++row) {
        Four* to = reinterpret_cast<Four*>(products + (top + row) * columns + column);
        to[0] = sums[row][0], to[1] = sums[row][1];
      }
    }
  }
}

void count_bits(int rows, int columns, int depth, bool counts_differences) {
  for (int at = 0; at < rows * columns; ++at) {
    products[at] = 0;
    for (int k = 0; k < depth; ++k) {
      u32 a = BITS32(left_matrix[at / columns * depth + k]), b = BITS32(right_matrix[k * columns + at % columns]);
      products[at] += __builtin_popcount(counts_differences ? a ^ b : a & b);
    }
  }
}

f32 earlier_sum(const Factors& own, int index) {
  if (!own.c) return 0;
  if (own.product.c.type == Number::f32) return element_at<f32>(own.c, index);
  return warpwatch_emulator::half_values[element_at<u16>(own.c, index)];
}

void put_sum(const Factors& own, int index, f32 sum) {
  if (own.product.result == Number::f32) put_element(own.d, index, sum);
  else put_element<u16>(own.d, index, warpwatch_emulator::round_to_half(sum));
}

void multiply_and_add(void* const* lanes) {
  const Product product = of_lane<Factors>(lanes, 0).product;
  int rows = product.a.lines, columns = product.b.lines, depth = product.a.length;
  for (int at = 0; product.negates && at < rows * depth; ++at) left_matrix[at] = -left_matrix[at];
  if (product.a.type == Number::b1) count_bits(rows, columns, depth, product.counts_differences);
  else multiply_floats(rows, columns, depth);
  auto each_sum = [&](auto add) {
    each_run(product.c, [=](int lane, int index, int row, int column) {
      const Factors own = of_lane<Factors>(lanes, lane);
      add(own, 2 * index, products[row * columns + column]);
      add(own, 2 * index + 1, products[row * columns + column + 1]);
    });
  };
  if (product.result == Number::s32) {
    each_sum([=](const Factors& own, int index, f32 part) {
      s64 sum = s64(part) + (own.c ? element_at<s32>(own.c, index) : 0);
      put_element<s32>(own.d, index, product.saturates ? clamp_integer(sum, -0x80000000ll, 0x7FFFFFFF) : sum);
    });
  } else if (product.result == Number::f32 && product.c.type == Number::f32) {
    each_sum([](const Factors& own, int index, f32 part) {
      put_element<f32>(own.d, index, part + (own.c ? element_at<f32>(own.c, index) : 0));
    });
  } else {
    each_sum([](const Factors& own, int index, f32 part) { put_sum(own, index, part + earlier_sum(own, index)); });
  }
}

void multiply_held(void* const* lanes) {
  const Product& product = of_lane<Factors>(lanes, 0).product;
  gather(lanes, left_side(product));
  gather(lanes, right_side(product));
  multiply_and_add(lanes);
}

// A GPU makes a chain of fused multiply-adds.
void multiply_doubles(void* const* lanes) {
  const Product& product = of_lane<Factors>(lanes, 0).product;
  f64 a[16][16], b[8][16];
  each_run(product.a, [&](int lane, int index, int row, int k) {
    a[row][k] = element_at<f64>(of_lane<Factors>(lanes, lane).a, index);
  });
  each_run(product.b, [&](int lane, int index, int column, int k) {
    b[column][k] = element_at<f64>(of_lane<Factors>(lanes, lane).b, index);
  });
  each_run(product.c, [&](int lane, int index, int row, int column) {
    const Factors& own = of_lane<Factors>(lanes, lane);
    for (int next = 0; next < 2; ++next) {
      f64 sum = element_at<f64>(own.c, 2 * index + next);
      for (int k = 0; k < product.a.length; ++k) {
        f64 x = a[row][k], y = b[column + next][k];
        sum = product.rounding ? f64_fma(x, y, sum, product.rounding) : fma(x, y, sum);
      }
      put_element(own.d, 2 * index + next, sum);
    }
  });
}

struct QuarterFactors : Factors {
  bool is_a_transposed, is_b_transposed;
};

// Lanes 4 q to 4 q + 3 have the first four lines of product q, and the lanes 16 above them have the rest.
void multiply_quarters(void* const* lanes) {
  const QuarterFactors& first = of_lane<QuarterFactors>(lanes, 0);
  auto input = [&](const void* Factors::*registers, bool is_transposed, int quarter, int line, int k) {
    int lane = 4 * quarter + line / 4 * 16 + (is_transposed ? k : line % 4);
    u16 bits = element_at<u16>(of_lane<Factors>(lanes, lane).*registers, is_transposed ? line % 4 : k);
    return warpwatch_emulator::half_values[bits];
  };
  auto each_sum = [&](Number type, auto visit) {
    for (int lane = 0; lane < warp_lanes; ++lane) {
      for (int index = 0; index < 8; ++index) {
        int row = lane / 16 * 4 + (type == Number::f16 ? lane % 4 : (lane & 1) + (index & 2));
        int column = type == Number::f16 ? index : (index & 5) + (lane & 2);
        visit(of_lane<Factors>(lanes, lane), index, lane / 4 % 4, row, column);
      }
    }
  };
  f32 sums[4][8][8];
  each_sum(first.product.c.type, [&](const Factors& own, int index, int quarter, int row, int column) {
    sums[quarter][row][column] = earlier_sum(own, index);
  });
  each_sum(first.product.result, [&](const Factors& own, int index, int quarter, int row, int column) {
    f32 sum = sums[quarter][row][column];
    for (int k = 0; k < 4; ++k)
      sum += input(&Factors::a, first.is_a_transposed, quarter, row, k) *
             input(&Factors::b, first.is_b_transposed, quarter, column, k);
    put_sum(own, index, sum);
  });
}

// A line of a wgmma's factor is two pieces. If it is transposed, a piece has one element from each of eight lines.
struct Pieces {
  SharedMatrix matrix;
  u32 words[2 * most_columns / warp_lanes][piece_bytes / 4];  // Lane l has pieces l, l + 32 and so on.
};

struct SharedFactors : Factors {
  Pieces left, right;
};

u32 address_of_piece(SharedMatrix matrix, u32 piece) {
  auto field = [&](int first_bit) { return u32(matrix.descriptor >> first_bit & 0x3FFF) * piece_bytes; };
  u32 start = field(0), leading = field(16), stride = field(32), mode = matrix.descriptor >> 62;
  u32 line = piece / 2, half = piece % 2, group = piece / 16, k = piece % 16;
  if (!mode)
    return start + (matrix.is_transposed ? group * stride + k % 8 * piece_bytes + k / 8 * leading
                                         : line / 8 * stride + line % 8 * piece_bytes + half * leading);
  u32 across = 16 >> mode, row_bytes = across * piece_bytes, first_row = matrix.descriptor >> 49 & 7;
  u32 row = matrix.is_transposed ? k : line;
  u32 along = matrix.is_transposed ? group / across * leading + group % across * piece_bytes : half * piece_bytes;
  u32 address = start + row / 8 * stride + row % 8 * row_bytes + along;
  return address ^ ((address / 128 - first_row) & (across - 1)) * piece_bytes;
}

void fetch_pieces(Pieces& pieces, SharedMatrix matrix, u32 first_line, u32 lines, u32 site) {
  pieces.matrix = matrix;
  for (u32 piece = special(lane_number); piece < 2 * lines; piece += warp_lanes) {
    u64 address = SHARED(address_of_piece(matrix, 2 * first_line + piece));
    const void* fetched = load_until_waited(Queue::products, address, piece_bytes, site);
    memcpy(pieces.words[piece / warp_lanes], fetched, piece_bytes);
  }
}

void gather_pieces(void* const* lanes, Pieces SharedFactors::*pieces, const Side side) {
  bool is_transposed = (of_lane<SharedFactors>(lanes, 0).*pieces).matrix.is_transposed;
  int run = side.fragment.run, step = is_transposed ? side.line_step : side.depth_step;
  with_widening(side.fragment.type, [=](auto widen) {
    for (int piece = 0; piece < 2 * side.fragment.lines; ++piece) {
      const u32* words = (of_lane<SharedFactors>(lanes, piece % warp_lanes).*pieces).words[piece / warp_lanes];
      int line = is_transposed ? piece / 16 * 8 : piece / 2, k = is_transposed ? piece % 16 : piece % 2 * 4 * run;
      f32* to = side.matrix + line * side.line_step + k * side.depth_step;
      for (int word = 0; word < 4; ++word) widen(words[word], to + word * run * step, step);
    }
  });
}

void multiply_fetched(void* const* lanes) {
  const Factors& first = of_lane<Factors>(lanes, 0);
  if (first.a) gather(lanes, left_side(first.product));
  else gather_pieces(lanes, &SharedFactors::left, left_side(first.product));
  gather_pieces(lanes, &SharedFactors::right, right_side(first.product));
  multiply_and_add(lanes);
}

}  // namespace

void multiply_fragments(const Product& product, const void* a, const void* b, const void* c, void* d, u32 site) {
  Factors own{product, a, b, c, d};
  with_whole_warp("mma", product.result == Number::f64 ? multiply_doubles : multiply_held, &own, site);
}

void multiply_in_quarters(const Product& product, bool is_a_transposed, bool is_b_transposed, const void* a,
                          const void* b, const void* c, void* d, u32 site) {
  QuarterFactors own{{product, a, b, c, d}, is_a_transposed, is_b_transposed};
  with_whole_warp("mma", multiply_quarters, &own, site);
}

void multiply_from_shared(const Product& product, const void* held_a, SharedMatrix a, SharedMatrix b, bool keeps_sums,
                          void* sums, u32 site) {
  SharedFactors own{{product, held_a, nullptr, keeps_sums ? sums : nullptr, sums}, {}, {}};
  if (!held_a) fetch_pieces(own.left, a, special(warp_number) % 4 * product.a.lines, product.a.lines, site);
  fetch_pieces(own.right, b, 0, product.b.lines, site);
  with_whole_warp("wgmma", multiply_fetched, &own, site);
}

}  // namespace warpwatch_ptx
