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
  u32 compressed_bytes, unused[2], architecture;
};

// Takes the newest PTX that the device can run.
void add_ptx(const char* start, std::vector<std::string_view>& texts) {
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
  texts.emplace_back(text, strnlen(text, best->bytes));
}

}  // namespace

std::vector<std::string_view> ptx_in(const void* given) {
  std::vector<std::string_view> texts;
  const Wrapper& wrapper = *static_cast<const Wrapper*>(given);
  if (!strncmp(static_cast<const char*>(given), reinterpret_cast<const char*>(&fat_magic), 4)) {
    add_ptx(static_cast<const char*>(given), texts);
  } else if (strncmp(static_cast<const char*>(given), reinterpret_cast<const char*>(&wrapper_magic), 4)) {
    texts.emplace_back(static_cast<const char*>(given));
  } else if (wrapper.version == linked_version) {
    for (const char* const* part = wrapper.before_linking; *part; ++part) add_ptx(*part, texts);
  } else {
    add_ptx(wrapper.fat_binary, texts);
  }
  if (texts.empty()) lacks("a way to run machine code, and this kernel has no plain PTX. Compile it with $GPUCXX");
  return texts;
}

}  // namespace warpwatch_ptx
