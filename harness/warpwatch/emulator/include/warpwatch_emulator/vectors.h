// float4 and its kin, with the alignment that they have on a GPU.
#pragma once
#include "language.h"

namespace warpwatch_emulator {
template <class V> struct VectorTraits {};
}

template <> struct warpwatch_emulator::VectorTraits<uint3> { using Element = unsigned; enum { size = 3 }; };

#if WARPWATCH_EMULATED_AMD
// HIP's vectors have constructors, so float4{1} is four ones where CUDA's is a one and three zeros.
template <class T, unsigned size> struct HIP_vector_type;
#define WARPWATCH_VECTOR_OF(size, alignment, ...)                                                          \
  template <class T> struct alignas(alignment) HIP_vector_type<T, size> {                                  \
    using value_type = T;                                                                                  \
    T __VA_ARGS__;                                                                                         \
    HIP_vector_type() = default;                                                                           \
    T& operator[](size_t index) { return (&x)[index]; }                                                    \
    const T& operator[](size_t index) const { return (&x)[index]; }
#define WARPWATCH_FROM_ONE template <class A, class = std::enable_if_t<std::is_convertible_v<A, T>>> constexpr
WARPWATCH_VECTOR_OF(1, sizeof(T), x)
  WARPWATCH_FROM_ONE HIP_vector_type(A a) : x(a) {}
};
WARPWATCH_VECTOR_OF(2, 2 * sizeof(T), x, y)
  WARPWATCH_FROM_ONE explicit HIP_vector_type(A a) : x(a), y(a) {}
  template <class A, class B> constexpr HIP_vector_type(A a, B b) : x(a), y(b) {}
};
WARPWATCH_VECTOR_OF(3, sizeof(T), x, y, z)
  WARPWATCH_FROM_ONE explicit HIP_vector_type(A a) : x(a), y(a), z(a) {}
  template <class A, class B, class C> constexpr HIP_vector_type(A a, B b, C c) : x(a), y(b), z(c) {}
};
WARPWATCH_VECTOR_OF(4, sizeof(T) > 4 ? 16 : 4 * sizeof(T), x, y, z, w)
  WARPWATCH_FROM_ONE explicit HIP_vector_type(A a) : x(a), y(a), z(a), w(a) {}
  template <class A, class B, class C, class D>
  constexpr HIP_vector_type(A a, B b, C c, D d) : x(a), y(b), z(c), w(d) {}
  };
template <class T, unsigned n>
struct warpwatch_emulator::VectorTraits<HIP_vector_type<T, n>> { using Element = T; enum { size = n }; };
#define WARPWATCH_VECTOR(name, T, size, alignment, ...) typedef HIP_vector_type<T, size> name##size;
#else
#define WARPWATCH_VECTOR(name, T, size, alignment, ...) struct alignas(alignment) name##size { T __VA_ARGS__; };
#endif

// The makers are templates, so that the compiler spends no time on the many that a file does not use.
#define WARPWATCH_VECTORS(name, T)                                                                   \
  WARPWATCH_VECTOR(name, T, 1, sizeof(T), x)                                                         \
  WARPWATCH_VECTOR(name, T, 2, 2 * sizeof(T), x, y)                                                  \
  WARPWATCH_VECTOR(name, T, 4, sizeof(T) > 4 ? 16 : 4 * sizeof(T), x, y, z, w)                       \
  template <class V = name##1> constexpr V make_##name##1(T x) { return {x}; }                       \
  template <class V = name##2> constexpr V make_##name##2(T x, T y) { return {x, y}; }               \
  template <class V = name##3> constexpr V make_##name##3(T x, T y, T z) { return {x, y, z}; }       \
  template <class V = name##4> constexpr V make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define WARPWATCH_ALL_VECTORS(name, T)             \
  WARPWATCH_VECTOR(name, T, 3, sizeof(T), x, y, z) \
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
WARPWATCH_VECTOR_OPERATOR(%)
WARPWATCH_VECTOR_OPERATOR(&)
WARPWATCH_VECTOR_OPERATOR(|)
WARPWATCH_VECTOR_OPERATOR(^)
WARPWATCH_VECTOR_OPERATOR(<<)
WARPWATCH_VECTOR_OPERATOR(>>)
template <WARPWATCH_IF_VECTOR> V operator~(V a) { return a ^= T(-1); }
template <WARPWATCH_IF_VECTOR> V& operator++(V& a) { return a += T(1); }
template <WARPWATCH_IF_VECTOR> V& operator--(V& a) { return a -= T(1); }
template <WARPWATCH_IF_VECTOR> V operator++(V& a, int) { return std::exchange(a, a + T(1)); }
template <WARPWATCH_IF_VECTOR> V operator--(V& a, int) { return std::exchange(a, a - T(1)); }
template <WARPWATCH_IF_VECTOR> V operator-(V a) { return a *= T(-1); }
template <WARPWATCH_IF_VECTOR> bool operator==(const V& a, const V& b) {
  WARPWATCH_EACH_ELEMENT if (((const T*)&a)[i] != ((const T*)&b)[i]) return false;
  return true;
}
template <WARPWATCH_IF_VECTOR> bool operator!=(const V& a, const V& b) { return !(a == b); }
#endif
