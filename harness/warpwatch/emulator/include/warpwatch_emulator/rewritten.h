// What the rewritten source calls, to do as a GPU does where the host would not. See source/ in the driver.
#pragma once
#include "language.h"

#define WARPWATCH_INLINE __attribute__((always_inline)) constexpr

namespace warpwatch_emulator {

WARPWATCH_INLINE bool is_on_device() { return __builtin_is_constant_evaluated() || on_launching_thread(); }

// arithmetic.py
template <class To, class From>
WARPWATCH_INLINE To to_integer(From value, const char* file, int line) {
  using Limits = std::numeric_limits<To>;
  bool fits =
      (value >= From(Limits::min()) || value > From(Limits::min()) - 1) && value < From(Limits::max() / 2 + 1) * 2;
  if (__builtin_expect(fits, true) || !on_launching_thread()) return To(value);
  return To(convert_beyond_range(value, sizeof(From) > 4, 8 * sizeof(To), Limits::is_signed, Site(file, line)));
}
template <class T>
constexpr bool is_integer = std::is_integral_v<T> && !std::is_same_v<const T, const bool> && sizeof(T) <= 8;
template <> inline constexpr bool is_integer<void> = false;
template <class T, class = void> constexpr bool is_narrow_float = false;
template <class T> constexpr bool is_narrow_float<T, typename T::is_narrow_float> = true;

template <class To, class From, std::enable_if_t<std::is_scalar_v<From>, int> = 0>
WARPWATCH_INLINE auto in_range(From value, [[maybe_unused]] const char* file = __builtin_FILE(),
                               [[maybe_unused]] int line = __builtin_LINE()) {
  if constexpr (std::is_floating_point_v<From> && is_integer<To>)
    return to_integer<std::remove_cv_t<To>>(value, file, line);
  else return value;
}
template <class To, class From, std::enable_if_t<!std::is_scalar_v<std::decay_t<From>>, int> = 0>
WARPWATCH_INLINE decltype(auto) in_range(From&& value, [[maybe_unused]] const char* file = __builtin_FILE(),
                                         [[maybe_unused]] int line = __builtin_LINE()) {
  if constexpr (is_narrow_float<std::decay_t<From>> && is_integer<To>) return in_range<To>(float(value), file, line);
  else return static_cast<From&&>(value);
}

// NVIDIA's shifts read their count as unsigned, and do not wrap it.
template <class Count> struct ShiftCount { Count count; };
template <class Count>
WARPWATCH_INLINE auto shift_count(Count count) {
  if constexpr (std::is_integral_v<Count>) return ShiftCount<Count>{count};
  else return count;
}
#define WARPWATCH_SHIFT(op, emptied)                                                                       \
  template <class T, class Count, std::enable_if_t<std::is_scalar_v<T>, int> = 0>                          \
  WARPWATCH_INLINE auto operator op(T value, ShiftCount<Count> by) -> decltype(value op by.count) {        \
    constexpr unsigned bits = 8 * sizeof(value op by.count);                                               \
    if (__builtin_expect(unsigned(by.count) < bits, true) || !is_on_device()) return value op by.count;    \
    return emptied;                                                                                        \
  }                                                                                                        \
  template <class T, class Count, std::enable_if_t<!std::is_scalar_v<std::decay_t<T>>, int> = 0>           \
  WARPWATCH_INLINE decltype(auto) operator op(T&& value, ShiftCount<Count> by) {                           \
    return static_cast<T&&>(value) op by.count;                                                            \
  }
WARPWATCH_SHIFT(<<, 0)
WARPWATCH_SHIFT(>>, value >> (bits - 1) >> 1)

// local_variables.py
template <class T>
WARPWATCH_INLINE void poison_local([[maybe_unused]] T* variable, [[maybe_unused]] size_t bytes) {
  if constexpr (std::is_trivially_default_constructible_v<T> && !std::is_empty_v<T> && !std::is_const_v<T>) {
    constexpr bool is_bool = std::is_same_v<std::remove_cv_t<std::remove_all_extents_t<T>>, bool>;
    if (!__builtin_is_constant_evaluated()) __builtin_memset((void*)variable, is_bool ? 1 : 0xFF, bytes);
  }
}

// lockstep.py
WARPWATCH_INLINE void keep_step(unsigned position) {
  if (!__builtin_is_constant_evaluated()) wait_for_earlier_lanes(position);
}
template <class T, std::enable_if_t<std::is_scalar_v<T>, int> = 0>
constexpr T value_now(T value) { return value; }
template <class T, std::enable_if_t<!std::is_scalar_v<std::decay_t<T>>, int> = 0>
constexpr decltype(auto) value_now(T&& value) {
  if constexpr (std::is_constructible_v<std::decay_t<T>, T>) return std::decay_t<T>(static_cast<T&&>(value));
  else return static_cast<T&&>(value);
}

// symbols.py
struct Symbol {
  static inline WARPWATCH_HIDDEN const Symbol* first;
  const volatile void* start;  // Null stands for variables that could not be listed.
  size_t bytes;
  const Symbol* next;
  Symbol(const volatile void* start_ = nullptr, size_t bytes_ = 0) : start(start_), bytes(bytes_), next(first) {
    first = this;
  }
};

}  // namespace warpwatch_emulator
