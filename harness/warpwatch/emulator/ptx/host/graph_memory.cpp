// The memory of graphs' allocation nodes.
#include "graph.h"

namespace warpwatch_host {

static auto& graph_memories = lasting<std::map<void*, std::weak_ptr<GraphMemory>>>();
static size_t most_graph_bytes;

static size_t graph_bytes() {
  Locked locked;
  size_t bytes = 0;
  for (const auto& [_, memory] : graph_memories) bytes += memory.lock()->bytes;
  return bytes;
}

static std::shared_ptr<GraphMemory> graph_memory_at(void* address) {
  Locked locked;
  auto found = graph_memories.find(address);
  return found == graph_memories.end() ? nullptr : found->second.lock();
}

GraphMemory::~GraphMemory() { Locked(), graph_memories.erase(address), runtime::release(address, false); }

cudaError_t allocation_work(Work& work, size_t bytes) {
  Locked locked;
  void* address;
  REQUIRE(bytes, cudaErrorInvalidValue);
  TRY(runtime::allocate(&address, bytes, Memory::stream_ordered));
  work.type = cudaGraphNodeTypeMemAlloc;
  graph_memories[address] = work.memory = std::shared_ptr<GraphMemory>(new GraphMemory{address, bytes});
  most_graph_bytes = std::max(most_graph_bytes, graph_bytes());
  return cudaSuccess;
}

cudaError_t free_work(Work& work, void* address) {
  work.type = cudaGraphNodeTypeMemFree, work.memory = graph_memory_at(address);
  return status(work.memory ? cudaSuccess : cudaErrorInvalidValue);
}

bool free_graph_memory(void* address) {
  std::shared_ptr<GraphMemory> memory = graph_memory_at(address);
  return memory && (memory->while_allocated = nullptr, true);
}

}  // namespace warpwatch_host

API cudaDeviceGraphMemTrim(int device) { return status(device ? cudaErrorInvalidDevice : cudaSuccess); }

API cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute, void* value) {
  REQUIRE(!device, cudaErrorInvalidDevice);
  bool is_peak = attribute == cudaGraphMemAttrUsedMemHigh || attribute == cudaGraphMemAttrReservedMemHigh;
  return answer(static_cast<uint64_t*>(value), is_peak ? most_graph_bytes : graph_bytes());
}

API cudaDeviceSetGraphMemAttribute(int device, cudaGraphMemAttributeType, void* value) {
  REQUIRE(!device, cudaErrorInvalidDevice);
  REQUIRE(value && !*static_cast<uint64_t*>(value), cudaErrorInvalidValue);
  return answer(&most_graph_bytes, graph_bytes());
}
