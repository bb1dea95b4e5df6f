// Graphs, and the capture of streams into them.
#pragma once
#include "host.h"

// CUDA 13 gave many calls a parameter for the kinds of edges. Here every edge is a whole dependency.
#if CUDART_VERSION >= 13000
#define SINCE_13(...) __VA_ARGS__
#else
#define SINCE_13(...)
#endif

struct CUgraphNode_st {
  cudaGraph_t graph;
  Work work;
  std::vector<cudaGraphNode_t> dependencies;
  cudaGraphNode_t original = nullptr;  // The node that this is a clone of.
  bool is_enabled = true;
  std::vector<void*> arguments;  // What cudaGraphKernelNodeGetParams last gave out.
};

struct CUgraph_st {
  std::vector<cudaGraphNode_t> nodes;
  CUgraph_st() = default;
  CUgraph_st(const CUgraph_st& original);
  ~CUgraph_st();
  cudaGraphNode_t add(const Work& work, std::vector<cudaGraphNode_t> dependencies);
  cudaGraphNode_t clone_of(cudaGraphNode_t original) const;
  // Each node comes after those that it depends on. Nodes in a cycle are left out.
  std::vector<cudaGraphNode_t> in_order() const;
};

struct CUgraphExec_st {
  CUgraph_st graph;
  unsigned long long flags;
};

struct Capture {
  cudaGraph_t graph;
  CUstream_st* origin;
  unsigned long long id;
  std::set<CUstream_st*> streams;
  bool is_invalid = false, has_ended = false;
};

namespace warpwatch_host {

using Graphs = Handles<CUgraph_st>;
using Nodes = Handles<CUgraphNode_st>;
using Executables = Handles<CUgraphExec_st>;

inline bool is_node_of(cudaGraph_t graph, cudaGraphNode_t node) { return Nodes::has(node) && node->graph == graph; }

inline cudaGraphNode_t executable_node(cudaGraphExec_t executable, cudaGraphNode_t original) {
  return original && Executables::has(executable) ? executable->graph.clone_of(original) : nullptr;
}

// graphs.cpp: a copy for a node to own.
std::shared_ptr<CUgraph_st> child_from(const CUgraph_st& graph);

// What an allocation node hands out. Its address is fixed, so it is mapped for as long as a node or the program has it.
struct GraphMemory {
  void* address;
  size_t bytes;
  std::shared_ptr<GraphMemory> while_allocated;
  ~GraphMemory();
};

// graph_memory.cpp
cudaError_t allocation_work(Work& work, size_t bytes);
cudaError_t free_work(Work& work, void* address);
bool free_graph_memory(void* address);

// graph_launches.cpp
cudaError_t run_graph(const CUgraph_st& graph);

// capture.cpp: an error if the stream is being captured, which that also spoils.
cudaError_t refuse_in_capture(CUstream_st* stream);
// The same for work on the legacy stream, which would have to wait for a stream that is being captured.
cudaError_t refuse_beside_capture(CUstream_st* stream);
cudaError_t capture_work(CUstream_st& stream, const Work& work);
cudaError_t join_capture(CUstream_st& stream, const CUevent_st& event);
void leave_capture(CUstream_st& stream);

// streams.cpp
CUstream_st& legacy_stream();
CUstream_st& thread_stream();

}  // namespace warpwatch_host
