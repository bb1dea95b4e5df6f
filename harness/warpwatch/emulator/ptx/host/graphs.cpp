// Graphs as nodes and edges, whatever the nodes do.
#include <stdio.h>

#include "graph.h"

CUgraph_st::CUgraph_st(const CUgraph_st& original) {
  std::map<cudaGraphNode_t, cudaGraphNode_t> clones;
  for (cudaGraphNode_t node : original.nodes) {
    cudaGraphNode_t clone = clones[node] = add(node->work, node->dependencies);
    clone->original = node, clone->is_enabled = node->is_enabled;
    if (node->work.child) clone->work.child = child_from(*node->work.child);
  }
  for (cudaGraphNode_t node : nodes)
    for (cudaGraphNode_t& dependency : node->dependencies) dependency = clones[dependency];
}

CUgraph_st::~CUgraph_st() {
  for (cudaGraphNode_t node : nodes) Nodes::destroy(node);
}

cudaGraphNode_t CUgraph_st::add(const Work& work, std::vector<cudaGraphNode_t> dependencies) {
  return nodes.emplace_back(Nodes::add(new CUgraphNode_st{this, work, std::move(dependencies)}));
}

cudaGraphNode_t CUgraph_st::clone_of(cudaGraphNode_t original) const {
  for (cudaGraphNode_t node : nodes) {
    if (node->original == original) return node;
    if (cudaGraphNode_t inner = node->work.child ? node->work.child->clone_of(original) : nullptr) return inner;
  }
  return nullptr;
}

std::vector<cudaGraphNode_t> CUgraph_st::in_order() const {
  std::vector<cudaGraphNode_t> order;
  std::set<cudaGraphNode_t> placed;
  auto is_placed = [&](cudaGraphNode_t node) { return placed.count(node); };
  for (size_t before = SIZE_MAX; order.size() != before;) {
    before = order.size();
    for (cudaGraphNode_t node : nodes)
      if (!is_placed(node) && std::all_of(node->dependencies.begin(), node->dependencies.end(), is_placed))
        placed.insert(order.emplace_back(node));
  }
  return order;
}

namespace warpwatch_host {

std::shared_ptr<CUgraph_st> child_from(const CUgraph_st& graph) {
  return std::shared_ptr<CUgraph_st>(Graphs::add(new CUgraph_st(graph)), Graphs::destroy);
}

// With no array the caller asks how many there are. Otherwise it gets as many as fit, and nulls after them.
static cudaError_t list_nodes(const std::vector<cudaGraphNode_t>& nodes, cudaGraphNode_t* array, size_t* count) {
  REQUIRE(count, cudaErrorInvalidValue);
  for (size_t index = 0; array && index < *count; ++index) array[index] = index < nodes.size() ? nodes[index] : nullptr;
  return answer(count, array ? std::min(*count, nodes.size()) : nodes.size());
}

static bool has_edge(cudaGraphNode_t from, cudaGraphNode_t to) {
  return std::count(to->dependencies.begin(), to->dependencies.end(), from);
}

static void erase_node(std::vector<cudaGraphNode_t>& nodes, cudaGraphNode_t node) {
  nodes.erase(std::remove(nodes.begin(), nodes.end(), node), nodes.end());
}

static cudaError_t set_edges(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to, size_t count,
                             bool is_wanted) {
  REQUIRE(Graphs::has(graph) && (!count || (from && to)), cudaErrorInvalidValue);
  for (; count--; ++from, ++to) {
    REQUIRE(is_node_of(graph, *from) && is_node_of(graph, *to) && *from != *to, cudaErrorInvalidValue);
    REQUIRE(has_edge(*from, *to) != is_wanted, cudaErrorInvalidValue);
    is_wanted ? (*to)->dependencies.push_back(*from) : erase_node((*to)->dependencies, *from);
  }
  return cudaSuccess;
}

}  // namespace warpwatch_host

#define PLAIN_EDGES(count) SINCE_13(if (edges && count) std::fill_n(edges, *count, cudaGraphEdgeData{}))

API cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  REQUIRE(graph && !flags, cudaErrorInvalidValue);
  return answer(graph, Graphs::add(new CUgraph_st));
}
API cudaGraphDestroy(cudaGraph_t graph) { return status(Graphs::destroy(graph) ? 0 : cudaErrorInvalidValue); }
API cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  REQUIRE(clone && Graphs::has(graph), cudaErrorInvalidValue);
  return answer(clone, Graphs::add(new CUgraph_st(*graph)));
}
API cudaGraphNodeFindInClone(cudaGraphNode_t* found, cudaGraphNode_t original, cudaGraph_t clone) {
  REQUIRE(original && Graphs::has(clone) && clone->clone_of(original), cudaErrorInvalidValue);
  return answer(found, clone->clone_of(original));
}
API cudaGraphDestroyNode(cudaGraphNode_t node) {
  REQUIRE(Nodes::has(node), cudaErrorInvalidValue);
  erase_node(node->graph->nodes, node);
  for (cudaGraphNode_t other : node->graph->nodes) erase_node(other->dependencies, node);
  return Nodes::destroy(node), cudaSuccess;
}
API cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  REQUIRE(Nodes::has(node), cudaErrorInvalidValue);
  return answer(type, node->work.type);
}

API cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  REQUIRE(Graphs::has(graph), cudaErrorInvalidValue);
  return list_nodes(graph->nodes, nodes, count);
}
API cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  REQUIRE(Graphs::has(graph), cudaErrorInvalidValue);
  std::vector<cudaGraphNode_t> roots;
  for (cudaGraphNode_t node : graph->nodes)
    if (node->dependencies.empty()) roots.push_back(node);
  return list_nodes(roots, nodes, count);
}
API cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                      SINCE_13(cudaGraphEdgeData* edges,) size_t* count) {
  REQUIRE(Graphs::has(graph) && count && !from == !to, cudaErrorInvalidValue);
  PLAIN_EDGES(count);
  std::vector<cudaGraphNode_t> starts, ends;
  for (cudaGraphNode_t node : graph->nodes)
    for (cudaGraphNode_t dependency : node->dependencies) starts.push_back(dependency), ends.push_back(node);
  size_t capacity = *count;
  list_nodes(starts, from, &capacity);
  return list_nodes(ends, to, count);
}
API cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                 SINCE_13(cudaGraphEdgeData* edges,) size_t* count) {
  REQUIRE(Nodes::has(node), cudaErrorInvalidValue);
  PLAIN_EDGES(count);
  return list_nodes(node->dependencies, nodes, count);
}
API cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                   SINCE_13(cudaGraphEdgeData* edges,) size_t* count) {
  REQUIRE(Nodes::has(node), cudaErrorInvalidValue);
  PLAIN_EDGES(count);
  std::vector<cudaGraphNode_t> dependents;
  for (cudaGraphNode_t other : node->graph->nodes)
    if (has_edge(node, other)) dependents.push_back(other);
  return list_nodes(dependents, nodes, count);
}
API cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                             SINCE_13(const cudaGraphEdgeData*,) size_t count) {
  return set_edges(graph, from, to, count, true);
}
API cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                SINCE_13(const cudaGraphEdgeData*,) size_t count) {
  return set_edges(graph, from, to, count, false);
}

API cudaGraphDebugDotPrint(cudaGraph_t graph, const char* path, unsigned) {
  REQUIRE(Graphs::has(graph) && path, cudaErrorInvalidValue);
  FILE* file = fopen(path, "w");
  REQUIRE(file, cudaErrorOperatingSystem);
  fputs("digraph dot {\n", file);
  for (cudaGraphNode_t node : graph->nodes) {
    const Function* function = function_of(node->work.launch.func);
    fprintf(file, "\"%p\" [label=\"%s\"];\n", static_cast<void*>(node), function ? function->name.c_str() : "");
    for (void* dependency : node->dependencies)
      fprintf(file, "\"%p\" -> \"%p\";\n", dependency, static_cast<void*>(node));
  }
  fputs("}\n", file);
  return status(fclose(file) ? cudaErrorOperatingSystem : cudaSuccess);
}
