// Capturing the work of streams into a graph. Other streams join by waiting for an event of one that is captured.
#include "graph.h"

namespace warpwatch_host {

static auto& captured_streams = lasting<std::set<CUstream_st*>>();
static unsigned long long captures_begun;
static thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

static cudaError_t spoil(Capture& capture, cudaError_t error) { return capture.is_invalid = true, status(error); }

static void depend(CUstream_st& stream, const cudaGraphNode_t* nodes, size_t count) {
  for (const cudaGraphNode_t* node = nodes; node != nodes + count; ++node)
    if (!std::count(stream.last_nodes.begin(), stream.last_nodes.end(), *node)) stream.last_nodes.push_back(*node);
}

static void enter_capture(CUstream_st& stream, const std::shared_ptr<Capture>& capture) {
  stream.capture = capture, capture->streams.insert(&stream), captured_streams.insert(&stream);
}

void leave_capture(CUstream_st& stream) {
  stream.capture->streams.erase(&stream), captured_streams.erase(&stream);
  stream.capture = nullptr, stream.last_nodes.clear();
}

cudaError_t refuse_in_capture(CUstream_st* stream) {
  return stream->capture ? spoil(*stream->capture, cudaErrorStreamCaptureUnsupported) : cudaSuccess;
}

cudaError_t refuse_beside_capture(CUstream_st* stream) {
  if (stream != &legacy_stream()) return cudaSuccess;
  Locked locked;
  for (CUstream_st* other : captured_streams)
    if (!(other->flags & cudaStreamNonBlocking)) return spoil(*other->capture, cudaErrorStreamCaptureImplicit);
  return cudaSuccess;
}

cudaError_t capture_work(CUstream_st& stream, const Work& work) {
  Locked locked;
  REQUIRE(!stream.capture->is_invalid, cudaErrorStreamCaptureInvalidated);
  stream.last_nodes = {stream.capture->graph->add(work, stream.last_nodes)};
  return cudaSuccess;
}

cudaError_t join_capture(CUstream_st& stream, const CUevent_st& event) {
  Locked locked;
  if (!event.capture || event.capture->has_ended)
    return stream.capture && event.nanoseconds ? spoil(*stream.capture, cudaErrorStreamCaptureIsolation) : cudaSuccess;
  if (&stream == &legacy_stream()) return spoil(*event.capture, cudaErrorStreamCaptureImplicit);
  if (stream.capture && stream.capture != event.capture) return spoil(*stream.capture, cudaErrorStreamCaptureMerge);
  enter_capture(stream, event.capture);
  depend(stream, event.last_nodes.data(), event.last_nodes.size());
  return cudaSuccess;
}

// Whether the stream on which the capture began has waited for the work of all the others.
static bool is_joined(const Capture& capture) {
  std::set<cudaGraphNode_t> awaited;
  for (std::vector<cudaGraphNode_t> left = capture.origin->last_nodes; !left.empty();) {
    cudaGraphNode_t node = left.back();
    left.pop_back();
    if (awaited.insert(node).second) left.insert(left.end(), node->dependencies.begin(), node->dependencies.end());
  }
  for (const CUstream_st* stream : capture.streams)
    for (cudaGraphNode_t node : stream->last_nodes)
      if (!awaited.count(node)) return false;
  return true;
}

static cudaError_t begin_capture(cudaStream_t handle, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count) {
  Locked locked;
  CUstream_st* stream = stream_of(handle);
  REQUIRE(stream, cudaErrorInvalidResourceHandle);
  REQUIRE(stream != &legacy_stream(), cudaErrorStreamCaptureUnsupported);
  REQUIRE(!stream->capture, cudaErrorIllegalState);
  if (!graph) TRY(cudaGraphCreate(&graph, 0));
  enter_capture(*stream, std::make_shared<Capture>(Capture{graph, stream, ++captures_begun}));
  return depend(*stream, after, count), cudaSuccess;
}

static cudaError_t describe_capture(cudaStream_t handle, cudaStreamCaptureStatus* state, unsigned long long* id,
                                    cudaGraph_t* graph, const cudaGraphNode_t** last_nodes, size_t* count) {
  CUstream_st* stream = stream_of(handle);
  REQUIRE(stream, cudaErrorInvalidResourceHandle);
  if (!stream->capture) return answer(state, cudaStreamCaptureStatusNone);
  offer(id, stream->capture->id), offer(graph, stream->capture->graph);
  offer(last_nodes, stream->last_nodes.data()), offer(count, stream->last_nodes.size());
  return answer(state,
                stream->capture->is_invalid ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive);
}

static cudaError_t update_capture(cudaStream_t handle, const cudaGraphNode_t* nodes, size_t count, unsigned flags) {
  CUstream_st* stream = stream_of(handle);
  REQUIRE(stream && stream->capture, cudaErrorIllegalState);
  std::vector<cudaGraphNode_t> given(nodes, nodes + count);  // They may be the stream's own list.
  if (flags & cudaStreamSetCaptureDependencies) stream->last_nodes.clear();
  return depend(*stream, given.data(), count), cudaSuccess;
}

}  // namespace warpwatch_host

API cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return begin_capture(stream, nullptr, nullptr, 0);
}
API cudaStreamBeginCapture_ptsz(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return cudaStreamBeginCapture(stream ? stream : cudaStreamPerThread, mode);
}

API cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  Locked locked;
  CUstream_st* stream = stream_of(handle);
  REQUIRE(stream && stream->capture, cudaErrorIllegalState);
  std::shared_ptr<Capture> capture = stream->capture;
  if (stream != capture->origin) return spoil(*capture, cudaErrorStreamCaptureUnmatched);
  cudaError_t error = capture->is_invalid   ? cudaErrorStreamCaptureInvalidated
                      : is_joined(*capture) ? cudaSuccess
                                            : cudaErrorStreamCaptureUnjoined;
  while (!capture->streams.empty()) leave_capture(**capture->streams.begin());
  capture->has_ended = true;
  offer(graph, error ? nullptr : capture->graph);
  return status(error);
}

API cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  REQUIRE(mode, cudaErrorInvalidValue);
  return std::swap(*mode, capture_mode), cudaSuccess;
}
API cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* state) {
  return describe_capture(stream, state, nullptr, nullptr, nullptr, nullptr);
}

#if CUDART_VERSION >= 12030
API cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t* after,
                                  const cudaGraphEdgeData*, size_t count, cudaStreamCaptureMode) {
  REQUIRE(Handles<CUgraph_st>::has(graph), cudaErrorInvalidValue);
  return begin_capture(stream, graph, after, count);
}
#endif

API cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* state, unsigned long long* id,
                             cudaGraph_t* graph, const cudaGraphNode_t** last_nodes,
                             SINCE_13(const cudaGraphEdgeData** edges,) size_t* count) {
  SINCE_13(static const cudaGraphEdgeData plain[1024] = {}; offer(edges, plain);)
  return describe_capture(stream, state, id, graph, last_nodes, count);
}
API cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                        SINCE_13(const cudaGraphEdgeData*,) size_t count, unsigned flags) {
  return update_capture(stream, nodes, count, flags);
}
