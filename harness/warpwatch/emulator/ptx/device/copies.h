// What bulk copies of plain bytes and of tensors share. Both move 16 bytes at a time.
#pragma once
#include "running.h"

namespace warpwatch_ptx {

constexpr u32 chunk_bytes = 16;

void load_part(char* to, u64 from, u32 bytes, u32 site);
void land(const Mbarrier& barrier, u64 to, const void* chunk, u32 site);
void send(u64 to, const char* chunk, u32 bytes, Update update, Element element, u32 site);

}  // namespace warpwatch_ptx
