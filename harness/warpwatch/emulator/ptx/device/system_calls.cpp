// What the driver gives device code: printf, malloc and assert, and the ways in which a thread can stop.
#include "running.h"

namespace warpwatch_ptx {
namespace {

std::vector<void*> freed;

// Each value lies at the next multiple of its own size.
template <class T>
T next_value(const char*& values) {
  values += -u64(values) % sizeof(T) + sizeof(T);
  return argument<T>(values - sizeof(T));
}

void print_value(const std::string& conversion, const char*& values) {
  char kind = conversion.back();
  const char* format = conversion.c_str();
  if (strchr("aAeEfFgG", kind)) printf(format, next_value<double>(values));
  else if (strchr("sp", kind)) printf(format, next_value<const char*>(values));
  else if (conversion.find_first_of("ljzt") != conversion.npos) printf(format, next_value<s64>(values));
  else printf(format, next_value<s32>(values));
}

}  // namespace

void call_vprintf(void* result, void* format, void* values, u32 site) {
  const char *text = argument<const char*>(format), *rest = argument<const char*>(values);
  s32 count = 0;
  last_site = site;
  while (text && *text) {
    size_t length = *text == '%' ? 1 + strspn(text + 1, "#0- +.*0123456789hljzt") : 0;
    if (!length || !text[length] || !strchr("cdiouxXaAeEfFgGsp", text[length])) {
      text += text[0] == '%' && text[1] == '%';
      if (!is_repeat) putchar(*text);
      ++text;
      continue;
    }
    std::string conversion;
    for (const char* end = text + length + 1; text < end; ++text)
      conversion += *text == '*' ? std::to_string(next_value<s32>(rest)) : std::string(1, *text);
    if (!is_repeat) print_value(conversion, rest);
    ++count;
  }
  *static_cast<s32*>(result) = text ? count : -1;
}

// A repeat of the launch would get other addresses.
void call_malloc(void* result, void* bytes, u32) {
  can_repeat = false;
  *static_cast<void**>(result) = allocate_uncounted(argument<u64>(bytes));
}

void call_nv_aligned_device_malloc(void* result, void* bytes, void* alignment, u32 site) {
  if (argument<u64>(alignment) > 256) lacks("memory from a kernel that is aligned to more than 256 bytes");
  call_malloc(result, bytes, site);
}

void call_Malloc(void* result, void* pointer, void* bytes, u32 site) {
  void* start;
  call_malloc(&start, bytes, site);
  store(argument<u64>(pointer), sizeof start, site, &start);
  *static_cast<s32*>(result) = start ? runtime::success : runtime::out_of_memory;
}

void call_Free(void* result, void* pointer, u32 site) {
  call_free(pointer, site);
  *static_cast<s32*>(result) = runtime::success;
}

// The memory stays until the launch ends, so that no other allocation takes over what is known of its accesses.
void call_free(void* pointer, u32 site) {
  void* start = argument<void*>(pointer);
  runtime::Allocation* allocation = runtime::allocation_at(start);
  if (!start) return;
  if (!allocation || allocation->region.data != start || allocation->kind == runtime::Memory::host)
    fault(site, "this frees memory that malloc did not give, or frees it again");
  can_repeat = false;
  allocation->kind = runtime::Memory::host;
  freed.push_back(start);
}

void release_freed_memory() {
  for (; !freed.empty(); freed.pop_back()) runtime::release(freed.back(), false);
}

void call_assertfail(void* message, void* file, void* line, void*, void*, u32) {
  runtime::fail({argument<const char*>(file), argument<s32>(line)}, "assertion failed: %s",
                argument<const char*>(message));
}

void sleep(u32 site) { runtime::spin(site_of(site)); }

void trap(u32 site) { fault(site, "trap"); }

void call_nothing(u32 site) { fault(site, "this calls through a pointer that holds no device function of its module"); }

}  // namespace warpwatch_ptx
