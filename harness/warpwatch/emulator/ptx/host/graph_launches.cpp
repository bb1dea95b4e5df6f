// Instantiating, updating and launching graphs. An executable graph is a clone of its original.
#include "graph.h"

namespace warpwatch_host {

cudaError_t run_graph(const CUgraph_st& graph) {
  for (cudaGraphNode_t node : graph.in_order())
    if (node->is_enabled) TRY(run(node->work));
  return cudaSuccess;
}

// Nodes are paired in the order in which they were added.
static cudaGraphExecUpdateResultInfo difference(const CUgraph_st& old, const CUgraph_st& wanted) {
  if (old.nodes.size() != wanted.nodes.size()) return {cudaGraphExecUpdateErrorTopologyChanged};
  std::map<cudaGraphNode_t, cudaGraphNode_t> pairs;
  for (size_t index = 0; index < old.nodes.size(); ++index) pairs[wanted.nodes[index]] = old.nodes[index];
  for (cudaGraphNode_t node : wanted.nodes) {
    std::vector<cudaGraphNode_t> dependencies;
    for (cudaGraphNode_t dependency : node->dependencies) dependencies.push_back(pairs[dependency]);
    if (dependencies != pairs[node]->dependencies) return {cudaGraphExecUpdateErrorTopologyChanged, node};
    if (node->work.type != pairs[node]->work.type) return {cudaGraphExecUpdateErrorNodeTypeChanged, node};
    if (!node->work.child) continue;
    if (auto inner = difference(*pairs[node]->work.child, *node->work.child); inner.result) return inner;
  }
  return {cudaGraphExecUpdateSuccess};
}

static void take_work(CUgraph_st& old, const CUgraph_st& wanted) {
  for (size_t index = 0; index < old.nodes.size(); ++index) {
    Work &work = old.nodes[index]->work, &other = wanted.nodes[index]->work;
    work.child ? take_work(*work.child, *other.child) : void(work = other);
  }
}

}  // namespace warpwatch_host

API cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  REQUIRE(executable && Graphs::has(graph) && graph->in_order().size() == graph->nodes.size(), cudaErrorInvalidValue);
  return answer(executable, Executables::add(new CUgraphExec_st{*graph, flags}));
}
API cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}
API cudaGraphInstantiateWithParams(cudaGraphExec_t* executable, cudaGraph_t graph,
                                   cudaGraphInstantiateParams* options) {
  REQUIRE(options, cudaErrorInvalidValue);
  cudaError_t error = cudaGraphInstantiate(executable, graph, options->flags);
  options->errNode_out = nullptr, options->result_out = error ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
  return error;
}
API cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return status(Executables::destroy(executable) ? cudaSuccess : cudaErrorInvalidValue);
}
API cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long* flags) {
  REQUIRE(Executables::has(executable), cudaErrorInvalidValue);
  return answer(flags, executable->flags);
}

API cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* outcome) {
  REQUIRE(Executables::has(executable) && Graphs::has(graph), cudaErrorInvalidValue);
  TRY(answer(outcome, difference(executable->graph, *graph)));
  REQUIRE(outcome->result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
  return take_work(executable->graph, *graph), cudaSuccess;
}

API cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned is_enabled) {
  REQUIRE(executable_node(executable, node), cudaErrorInvalidValue);
  return answer(&executable_node(executable, node)->is_enabled, is_enabled != 0);
}
API cudaGraphNodeGetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned* is_enabled) {
  REQUIRE(executable_node(executable, node), cudaErrorInvalidValue);
  return answer(is_enabled, executable_node(executable, node)->is_enabled);
}

API cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t) {
  return status(Executables::has(executable) ? cudaSuccess : cudaErrorInvalidValue);
}

API cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  REQUIRE(Executables::has(executable), cudaErrorInvalidValue);
  TRY(cudaStreamQuery(stream));
  if (!(executable->flags & cudaGraphInstantiateFlagAutoFreeOnLaunch))
    for (cudaGraphNode_t node : executable->graph.nodes)
      REQUIRE(node->work.type != cudaGraphNodeTypeMemAlloc || !node->work.memory->while_allocated,
              cudaErrorInvalidValue);
  return run_graph(executable->graph);
}
