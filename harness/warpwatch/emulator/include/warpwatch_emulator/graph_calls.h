// The calls for graphs, once for each spelling. They are templates, so that files without graphs compile none of this.
#define WARPWATCH_GRAPH_CALL(name) template <class = void> WARPWATCH_CALL(name)
#define WARPWATCH_NEW_NODE cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count

namespace warpwatch_emulator::api {

WARPWATCH_GRAPH_CALL(StreamBeginCapture)(cudaStream_t stream, cudaStreamCaptureMode) { return begin_capture(stream); }
WARPWATCH_CALL(StreamEndCapture)(cudaStream_t stream, cudaGraph_t* graph) { return end_capture(stream, graph); }
WARPWATCH_CALL(StreamIsCapturing)(cudaStream_t stream, cudaStreamCaptureStatus* state) {
  Capture* capture = capture_of(stream);
  return answer(state, cudaStreamCaptureStatus(capture ? 1 + capture->graph->is_invalid : 0));
}
WARPWATCH_CALL(GraphCreate)(cudaGraph_t* graph, unsigned) { return answer(graph, new WARPWATCH_GRAPH); }
WARPWATCH_CALL(GraphDestroy)(cudaGraph_t graph) {
  return graph ? release_graph(graph), cudaSuccess : status(cudaErrorInvalidValue);
}
WARPWATCH_GRAPH_CALL(GraphInstantiate)(cudaGraphExec_t* ready, cudaGraph_t graph, cudaGraphNode_t*, char*, size_t) {
  return instantiate(ready, graph);
}
WARPWATCH_GRAPH_CALL(GraphInstantiate)(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long = 0) {
  return instantiate(ready, graph);
}
WARPWATCH_GRAPH_CALL(GraphInstantiateWithFlags)(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  return instantiate(ready, graph);
}
WARPWATCH_CALL(GraphExecDestroy)(cudaGraphExec_t ready) {
  if (!ready) return status(cudaErrorInvalidValue);
  release_graph(ready->graph);
  return delete ready, cudaSuccess;
}
WARPWATCH_CALL(GraphUpload)(cudaGraphExec_t ready, cudaStream_t) { return status(ready ? 0 : cudaErrorInvalidValue); }
WARPWATCH_GRAPH_CALL(GraphLaunch)(cudaGraphExec_t ready, cudaStream_t stream) {
  if (!ready) return status(cudaErrorInvalidValue);
  for (auto& step : ready->steps)
    if (Work work = step.work; work.run) submit(stream, [work] { return work.run(work.closure), cudaSuccess; });
  return cudaSuccess;
}
WARPWATCH_CALL(GraphGetNodes)(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  if (!graph || !count) return status(cudaErrorInvalidValue);
  for (size_t i = 0; nodes && i < *count; ++i) nodes[i] = i < graph->nodes.count ? graph->nodes.items[i] : nullptr;
  return answer(count, nodes && *count < graph->nodes.count ? *count : graph->nodes.count);
}
WARPWATCH_CALL(GraphAddDependencies)(cudaGraph_t, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     size_t count) {
  for (size_t i = 0; i < count; ++i) to[i]->after.add(from[i]);
  return cudaSuccess;
}
WARPWATCH_GRAPH_CALL(GraphAddEmptyNode)(WARPWATCH_NEW_NODE) {
  return add_call(node, graph, after, count, [](cudaStream_t) { return cudaSuccess; });
}
WARPWATCH_GRAPH_CALL(GraphAddKernelNode)(WARPWATCH_NEW_NODE, const cudaKernelNodeParams* given) {
  return add_call(node, graph, after, count, launch_of(given));
}
WARPWATCH_GRAPH_CALL(GraphKernelNodeSetParams)(cudaGraphNode_t node, const cudaKernelNodeParams* given) {
  return work_of(&node->work, launch_of(given));
}
WARPWATCH_GRAPH_CALL(GraphExecKernelNodeSetParams)(cudaGraphExec_t ready, cudaGraphNode_t node,
                                                   const cudaKernelNodeParams* given) {
  for (auto& step : ready->steps)
    if (step.node == node) return work_of(&step.work, launch_of(given));
  return status(cudaErrorInvalidValue);
}
WARPWATCH_GRAPH_CALL(GraphAddMemcpyNode1D)(WARPWATCH_NEW_NODE, void* to, const void* from, size_t bytes,
                                           cudaMemcpyKind kind) {
  return add_call(node, graph, after, count,
                  [&](cudaStream_t on) { return cudaMemcpyAsync(to, from, bytes, kind, on); });
}
WARPWATCH_GRAPH_CALL(GraphAddMemcpyNode)(WARPWATCH_NEW_NODE, const cudaMemcpy3DParms* given) {
  return add_call(node, graph, after, count, [&](cudaStream_t on) { return cudaMemcpy3DAsync(given, on); });
}
WARPWATCH_GRAPH_CALL(GraphAddMemsetNode)(WARPWATCH_NEW_NODE, const cudaMemsetParams* given) {
  return add_call(node, graph, after, count, [fill = *given](cudaStream_t on) {
    size_t width = fill.width * fill.elementSize;
    return fill_rows(fill.dst, fill.height > 1 ? fill.pitch : width, fill.value, fill.elementSize, width, fill.height,
                     on);
  });
}
WARPWATCH_GRAPH_CALL(GraphAddHostNode)(WARPWATCH_NEW_NODE, const cudaHostNodeParams* given) {
  return add_call(node, graph, after, count,
                  [&](cudaStream_t on) { return cudaLaunchHostFunc(on, given->fn, given->userData); });
}

}  // namespace warpwatch_emulator::api
