// float4 and its kin, with the alignment that they have on a GPU.
#pragma once
#include "language.h"

namespace warpwatch_emulator {
template <class V> struct VectorTraits {};
}

#define WARPWATCH_VECTOR_TRAITS(V, T, n) \
  template <> struct warpwatch_emulator::VectorTraits<V> { using Element = T; using Vector = V; enum { size = n }; };

#define WARPWATCH_VECTORS(name, T)                                                 \
  struct name##1 { T x; };                                                         \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                               \
  struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; };    \
  constexpr name##1 make_##name##1(T x) { return {x}; }                            \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }    \
  WARPWATCH_VECTOR_TRAITS(name##2, T, 2) WARPWATCH_VECTOR_TRAITS(name##3, T, 3) WARPWATCH_VECTOR_TRAITS(name##4, T, 4)
#define WARPWATCH_ALL_VECTORS(name, T) \
  struct name##3 { T x, y, z; };       \
  WARPWATCH_VECTORS(name, T)

WARPWATCH_VECTORS(uint, unsigned)
WARPWATCH_ALL_VECTORS(char, signed char)
WARPWATCH_ALL_VECTORS(uchar, unsigned char)
WARPWATCH_ALL_VECTORS(short, short)
WARPWATCH_ALL_VECTORS(ushort, unsigned short)
WARPWATCH_ALL_VECTORS(int, int)
WARPWATCH_ALL_VECTORS(long, long)
WARPWATCH_ALL_VECTORS(ulong, unsigned long)
WARPWATCH_ALL_VECTORS(longlong, long long)
WARPWATCH_ALL_VECTORS(ulonglong, unsigned long long)
WARPWATCH_ALL_VECTORS(float, float)
WARPWATCH_ALL_VECTORS(double, double)

#if WARPWATCH_EMULATED_AMD
// HIP's vectors have arithmetic and CUDA's do not. These are templates, so a project's own operators win over them.
#define WARPWATCH_IF_VECTOR class V, class T = typename warpwatch_emulator::VectorTraits<V>::Element
#define WARPWATCH_EACH_ELEMENT for (int i = 0; i < warpwatch_emulator::VectorTraits<V>::size; ++i)
#define WARPWATCH_VECTOR_OPERATOR(op)                                                                    \
  template <WARPWATCH_IF_VECTOR> V& operator op##=(V& a, const V& b) {                                   \
    WARPWATCH_EACH_ELEMENT ((T*)&a)[i] op##= ((const T*)&b)[i];                                          \
    return a;                                                                                            \
  }                                                                                                      \
  template <WARPWATCH_IF_VECTOR> V& operator op##=(V& a, warpwatch_emulator::Same<T> b) {                \
    WARPWATCH_EACH_ELEMENT ((T*)&a)[i] op##= b;                                                          \
    return a;                                                                                            \
  }                                                                                                      \
  template <WARPWATCH_IF_VECTOR> V operator op(V a, const V& b) { return a op##= b; }                    \
  template <WARPWATCH_IF_VECTOR> V operator op(V a, warpwatch_emulator::Same<T> b) { return a op##= b; } \
  template <WARPWATCH_IF_VECTOR> V operator op(warpwatch_emulator::Same<T> a, V b) {                     \
    WARPWATCH_EACH_ELEMENT ((T*)&b)[i] = a op ((T*)&b)[i];                                               \
    return b;                                                                                            \
  }
WARPWATCH_VECTOR_OPERATOR(+)
WARPWATCH_VECTOR_OPERATOR(-)
WARPWATCH_VECTOR_OPERATOR(*)
WARPWATCH_VECTOR_OPERATOR(/)
template <WARPWATCH_IF_VECTOR> V operator-(V a) { return a *= T(-1); }
template <WARPWATCH_IF_VECTOR> bool operator==(const V& a, const V& b) {
  WARPWATCH_EACH_ELEMENT if (((const T*)&a)[i] != ((const T*)&b)[i]) return false;
  return true;
}
template <WARPWATCH_IF_VECTOR> bool operator!=(const V& a, const V& b) { return !(a == b); }
#endif
