// Which __device__ or __constant__ variable an argument names: the variable itself, or a pointer that holds its
// address.
#pragma once
#include "rewritten.h"

namespace warpwatch_emulator {

struct Span {
  char* start;  // Null if the argument names none.
  size_t bytes;
};

inline Span listed_symbol(const volatile void* address) {
  for (const Symbol* symbol = Symbol::first; symbol; symbol = symbol->next)
    if (size_t offset = size_t(address) - size_t(symbol->start); offset < symbol->bytes)
      return {(char*)address, symbol->bytes - offset};
  return {};
}

inline bool has_unlisted_symbols() {
  const Symbol* symbol = Symbol::first;
  while (symbol && symbol->start) symbol = symbol->next;
  return symbol;
}

template <class T>
Span symbol_named_by(T&& argument) {
  using Value = std::remove_reference_t<T>;
  if (Span itself = listed_symbol(__builtin_addressof(argument)); itself.start) return itself;
  if constexpr (std::is_pointer_v<Value>) {
    if (Span held = listed_symbol((const volatile void*)argument); held.start) return held;
    bool is_variable = std::is_lvalue_reference_v<T> && !is_on_stack((const void*)&argument);
    if (!is_variable) return has_unlisted_symbols() ? Span{(char*)argument, SIZE_MAX} : Span{};
  }
  if (!has_unlisted_symbols()) return {};
  if constexpr (std::is_array_v<Value> && !std::extent_v<Value>) return {(char*)&argument, SIZE_MAX};
  else return {(char*)__builtin_addressof(argument), sizeof argument};
}

}  // namespace warpwatch_emulator
