// Graphs. A node holds the work that one call asked of a stream, and a launch does it all, in an order that suits the
// edges.
#pragma once

enum cudaStreamCaptureMode {
  WARPWATCH_BOTH(StreamCaptureModeGlobal, 0), WARPWATCH_BOTH(StreamCaptureModeThreadLocal, 1),
  WARPWATCH_BOTH(StreamCaptureModeRelaxed, 2)
};
enum cudaStreamCaptureStatus {
  WARPWATCH_BOTH(StreamCaptureStatusNone, 0), WARPWATCH_BOTH(StreamCaptureStatusActive, 1),
  WARPWATCH_BOTH(StreamCaptureStatusInvalidated, 2)
};
typedef cudaStreamCaptureMode hipStreamCaptureMode;
typedef cudaStreamCaptureStatus hipStreamCaptureStatus;

namespace warpwatch_emulator {

template <class T>
struct List {
  T* items = nullptr;
  size_t count = 0;
  List() = default;
  List(const List&) = delete;
  ~List() { free((void*)items); }
  T* begin() const { return items; }
  T* end() const { return items + count; }
  void add(T item) {
    if (!(count & (count - 1))) items = (T*)realloc((void*)items, (count ? 2 * count : 1) * sizeof(T));
    items[count++] = item;
  }
};

// A closure that graphs share, and that is therefore kept for good.
struct Work {
  void (*run)(const void*) = nullptr;
  const void* closure = nullptr;
  template <class Closure>
  static Work of(Closure closure) {
    return {[](const void* kept) { (*(const Closure*)kept)(); }, new Closure(closure)};
  }
};

// Unpacking an array of arguments takes the kernel's type, so this keeps it.
struct KernelPointer {
  void* address;
  void (*call)(void* kernel, void** arguments);
  KernelPointer() = default;
  KernelPointer(decltype(nullptr)) : address(), call() {}
  template <class... Parameters>
  KernelPointer(void (*kernel)(Parameters...))
      : address((void*)kernel), call([](void* erased, void** arguments) {
          call_unpacked((void (*)(Parameters...))erased, arguments);
        }) {}
};

}  // namespace warpwatch_emulator

struct WARPWATCH_NODE {
  warpwatch_emulator::Work work;
  warpwatch_emulator::List<WARPWATCH_NODE*> after;
  bool is_placed;
};
struct WARPWATCH_GRAPH {
  warpwatch_emulator::List<WARPWATCH_NODE*> nodes;
  warpwatch_emulator::List<void*> freed;  // Memory that the graph allocates and frees lives as long as the graph.
  int users = 1;
  bool is_invalid = false;
};
struct WARPWATCH_EXECUTABLE {
  struct Step { const WARPWATCH_NODE* node; warpwatch_emulator::Work work; };
  warpwatch_emulator::List<Step> steps;
  WARPWATCH_GRAPH* graph;
};
typedef WARPWATCH_NODE *cudaGraphNode_t, *hipGraphNode_t;
typedef WARPWATCH_GRAPH *cudaGraph_t, *hipGraph_t;
typedef WARPWATCH_EXECUTABLE *cudaGraphExec_t, *hipGraphExec_t;

typedef struct cudaKernelNodeParams {
  warpwatch_emulator::KernelPointer func;
  dim3 gridDim, blockDim;
  unsigned sharedMemBytes;
  void **kernelParams, **extra;
} hipKernelNodeParams;
typedef struct cudaMemsetParams {
  void* dst;
  size_t pitch;
  unsigned value, elementSize;
  size_t width, height;
} hipMemsetParams;
typedef struct cudaHostNodeParams {
  cudaHostFn_t fn;
  void* userData;
} hipHostNodeParams;

namespace warpwatch_emulator {

struct Capture {
  const void* stream;
  cudaGraph_t graph;
  bool is_origin;  // Other streams join by waiting for an event.
};
inline WARPWATCH_HIDDEN thread_local List<Capture> captures;

inline Capture* capture_of(const void* stream) {
  for (Capture& capture : captures)
    if (capture.stream == stream) return &capture;
  return nullptr;
}

inline cudaGraphNode_t add_node(cudaGraph_t graph, Work work, const cudaGraphNode_t* after, size_t count) {
  cudaGraphNode_t node = new WARPWATCH_NODE{work, {}, false};
  for (size_t i = 0; i < count; ++i) node->after.add(after[i]);
  graph->nodes.add(node);
  return node;
}

// Does the work now, or adds it to the graph that the stream is capturing.
template <class Closure>
cudaError_t submit(const void* stream, Closure closure) {
  Capture* capture = capture_of(stream);
  if (!capture) return closure();
  List<cudaGraphNode_t>& nodes = capture->graph->nodes;
  add_node(capture->graph, Work::of(closure), nodes.count ? nodes.end() - 1 : nullptr, nodes.count != 0);
  return cudaSuccess;
}

inline cudaError_t refuse_in_capture(const void* stream) {
  Capture* capture = capture_of(stream);
  return capture ? capture->graph->is_invalid = true, status(cudaErrorStreamCaptureUnsupported) : cudaSuccess;
}

template <class = void>
cudaError_t begin_capture(const void* stream) {
  if (!stream) return status(cudaErrorStreamCaptureUnsupported);
  if (capture_of(stream)) return status(cudaErrorIllegalState);
  captures.add({stream, new WARPWATCH_GRAPH, true});
  record_kernel = [](const void* on, KernelCall call) {
    if (!capture_of(on)) return false;
    call.arguments = memcpy(malloc(call.argument_bytes), call.arguments, call.argument_bytes);
    submit(on, [call] { return run_kernel(call), cudaSuccess; });
    return true;
  };
  return cudaSuccess;
}

inline cudaError_t end_capture(const void* stream, cudaGraph_t* graph) {
  Capture* origin = capture_of(stream);
  if (!origin || !origin->is_origin || !graph) return status(cudaErrorIllegalState);
  cudaGraph_t captured = origin->graph;
  size_t kept = 0;
  for (Capture capture : captures)
    if (capture.graph != captured) captures.items[kept++] = capture;
  captures.count = kept;
  *graph = captured->is_invalid ? nullptr : captured;
  return status(captured->is_invalid ? cudaErrorStreamCaptureInvalidated : cudaSuccess);
}

inline void release_graph(cudaGraph_t graph) {
  if (--graph->users) return;
  for (void* memory : graph->freed) release(memory, false);
  for (cudaGraphNode_t node : graph->nodes) delete node;
  delete graph;
}

// Gives the work that a call asks of a stream, without doing it.
template <class Call>
cudaError_t work_of(Work* work, Call call) {
  WARPWATCH_STREAM stream{};
  cudaGraph_t graph = nullptr;
  begin_capture(&stream);
  cudaError_t error = call(&stream);
  end_capture(&stream, &graph);
  if (graph->nodes.count) *work = graph->nodes.items[0]->work;
  release_graph(graph);
  return error;
}

template <class Call>
cudaError_t add_call(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count, Call call) {
  Work work;
  if (!graph || (count && !after)) return status(cudaErrorInvalidValue);
  if (cudaError_t error = work_of(&work, call)) return error;
  return answer(node, add_node(graph, work, after, count));
}

// Later nodes go first where the edges allow it, which is the order least kind to a missing edge.
template <class = void>
cudaError_t instantiate(cudaGraphExec_t* executable, cudaGraph_t graph) {
  if (!executable || !graph) return status(cudaErrorInvalidValue);
  cudaGraphExec_t ready = new WARPWATCH_EXECUTABLE{{}, graph};
  for (cudaGraphNode_t node : graph->nodes) node->is_placed = false;
  for (size_t placed = SIZE_MAX; placed != ready->steps.count;) {
    placed = ready->steps.count;
    for (size_t i = graph->nodes.count; i--;) {
      cudaGraphNode_t node = graph->nodes.items[i];
      bool may_run = !node->is_placed;
      for (cudaGraphNode_t earlier : node->after) may_run &= earlier->is_placed;
      if (may_run) ready->steps.add({node, node->work}), node->is_placed = true;
    }
  }
  if (ready->steps.count != graph->nodes.count) return delete ready, status(cudaErrorInvalidValue);
  ++graph->users;
  return answer(executable, ready);
}

inline cudaError_t launch_unpacked(KernelPointer kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                                   cudaStream_t stream, bool is_cooperative = false) {
  if (!kernel.call) return status(cudaErrorInvalidDeviceFunction);
  int earlier_error = last_error();
  last_error() = cudaSuccess;
  Configuration configuration(grid, block, shared_bytes, stream);
  configuration.is_cooperative = is_cooperative;
  kernel.call(kernel.address, arguments);
  cudaError_t error = cudaError_t(last_error());
  if (!error) last_error() = earlier_error;
  return error;
}

inline auto launch_of(const cudaKernelNodeParams* given) {
  return [given](cudaStream_t stream) {
    return launch_unpacked(given->func, given->gridDim, given->blockDim, given->kernelParams, given->sharedMemBytes,
                           stream);
  };
}

}  // namespace warpwatch_emulator
