// Finds the PTX in what nvcc embeds in a program. fatbinary_section.h has the wrapper; the rest is as nvcc 12 and 13
// write it.
#include "running.h"

namespace warpwatch_ptx {
namespace {

constexpr u32 wrapper_magic = 0x466243B1, fat_magic = 0xBA55ED50, linked_version = 2;
constexpr u16 ptx_kind = 1;

struct Wrapper {
  u32 magic, version;
  const char* fat_binary;
  const char* const* before_linking;  // Ends with a null.
};

struct FatHeader {
  u32 magic;
  u16 version, header_bytes;
  u64 bytes;
};

struct EntryHeader {
  u16 kind, version;
  u32 header_bytes;
  u64 bytes;
  u32 compressed_bytes, options, ptx_version, architecture;
};

// Takes the newest PTX that the device can run.
void add_ptx(const char* start, Ptx& ptx) {
  const FatHeader& header = *reinterpret_cast<const FatHeader*>(start);
  const EntryHeader* best = nullptr;
  u32 own = runtime::architecture.major * 10 + runtime::architecture.minor;
  for (u64 at = 0; header.magic == fat_magic && at < header.bytes;) {
    auto entry = reinterpret_cast<const EntryHeader*>(start + header.header_bytes + at);
    at += std::max<u64>(entry->header_bytes + entry->bytes, sizeof *entry);
    if (entry->kind != ptx_kind || entry->compressed_bytes || entry->architecture > own) continue;
    if (!best || entry->architecture > best->architecture) best = entry;
  }
  if (!best) return;
  const char* text = reinterpret_cast<const char*>(best) + best->header_bytes;
  ptx.texts.emplace_back(text, strnlen(text, best->bytes));
  if (!best->options || best->options + 8 > best->header_bytes) return;
  const u32* span = reinterpret_cast<const u32*>(reinterpret_cast<const char*>(best) + best->options);
  if (u64(span[0]) + span[1] <= best->header_bytes)
    ptx.options.assign(reinterpret_cast<const char*>(best) + span[0], span[1]);
}

}  // namespace

Ptx ptx_in(const void* given) {
  Ptx ptx;
  const Wrapper& wrapper = *static_cast<const Wrapper*>(given);
  if (!strncmp(static_cast<const char*>(given), reinterpret_cast<const char*>(&fat_magic), 4)) {
    add_ptx(static_cast<const char*>(given), ptx);
  } else if (strncmp(static_cast<const char*>(given), reinterpret_cast<const char*>(&wrapper_magic), 4)) {
    ptx.texts.emplace_back(static_cast<const char*>(given));
  } else if (wrapper.version == linked_version) {
    for (const char* const* part = wrapper.before_linking; *part; ++part) add_ptx(*part, ptx);
  } else {
    add_ptx(wrapper.fat_binary, ptx);
  }
  if (ptx.texts.empty()) lacks("a way to run machine code, and this kernel has no plain PTX. Compile it with $GPUCXX");
  return ptx;
}

}  // namespace warpwatch_ptx
