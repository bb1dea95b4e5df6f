// Streams, events and host functions.
#include <time.h>

#include <atomic>

#include "graph.h"

namespace warpwatch_host {

using Streams = Handles<CUstream_st>;
using Events = Handles<CUevent_st>;
constexpr int greatest_priority = -5;
static std::atomic<unsigned long long> streams_made;

CUstream_st& legacy_stream() {
  static CUstream_st* stream = new CUstream_st{0, 0, ++streams_made};
  return *stream;
}

CUstream_st& thread_stream() {
  static thread_local CUstream_st* stream = new CUstream_st{0, 0, ++streams_made};
  return *stream;
}

// Stream 0 is the thread's own in code built with --default-stream=per-thread. Only a capture can tell them apart.
CUstream_st* stream_of(cudaStream_t handle) {
  if (handle == cudaStreamPerThread || (!handle && thread_stream().capture)) return &thread_stream();
  if (!handle || handle == cudaStreamLegacy) return &legacy_stream();
  return Streams::has(handle) ? handle : nullptr;
}

static void record(CUevent_st& event) {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  event.nanoseconds = now.tv_sec * 1000000000LL + now.tv_nsec, event.capture = nullptr;
}

cudaError_t call_work(Work& work, const cudaHostNodeParams* call) {
  REQUIRE(call && call->fn, cudaErrorInvalidValue);
  work.type = cudaGraphNodeTypeHost, work.call = *call;
  return cudaSuccess;
}

cudaError_t run(const Work& work) {
  switch (work.type) {
    case cudaGraphNodeTypeKernel: return run_launch(work);
    case cudaGraphNodeTypeGraph: return run_graph(*work.child);
    case cudaGraphNodeTypeMemcpy: run_copy(work.copy, true); break;
    case cudaGraphNodeTypeMemset: run_fill(work.fill); break;
    case cudaGraphNodeTypeHost: work.call.fn(work.call.userData); break;
    case cudaGraphNodeTypeEventRecord: if (Events::has(work.event)) record(*work.event); break;
    case cudaGraphNodeTypeMemAlloc: work.memory->while_allocated = work.memory; break;
    case cudaGraphNodeTypeMemFree: work.memory->while_allocated = nullptr; break;
    default: break;
  }
  return cudaSuccess;
}

cudaError_t submit(cudaStream_t handle, const Work& work) {
  CUstream_st* stream = stream_of(handle);
  REQUIRE(stream, cudaErrorInvalidResourceHandle);
  TRY(refuse_beside_capture(stream));
  return stream->capture ? capture_work(*stream, work) : run(work);
}

}  // namespace warpwatch_host

#define STREAM(handle) \
  CUstream_st* stream = stream_of(handle); \
  REQUIRE(stream, cudaErrorInvalidResourceHandle)

API cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  REQUIRE(stream && flags <= cudaStreamNonBlocking, cudaErrorInvalidValue);
  return answer(stream,
                Streams::add(new CUstream_st{flags, std::clamp(priority, greatest_priority, 0), ++streams_made}));
}
API cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
API cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }
API cudaStreamDestroy(cudaStream_t stream) {
  Locked locked;
  REQUIRE(Streams::has(stream), cudaErrorInvalidResourceHandle);
  if (stream->capture) leave_capture(*stream);
  return Streams::destroy(stream), cudaSuccess;
}
API cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return offer(least, 0), offer(greatest, greatest_priority), cudaSuccess;
}
API cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  STREAM(handle);
  return answer(priority, stream->priority);
}
API cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) { STREAM(handle); return answer(flags, stream->flags); }
API cudaStreamGetId(cudaStream_t handle, unsigned long long* id) { STREAM(handle); return answer(id, stream->id); }
API cudaStreamGetDevice(cudaStream_t handle, int* device) { STREAM(handle); return answer(device, 0); }
API cudaStreamSetAttribute(cudaStream_t handle, cudaStreamAttrID id, const cudaStreamAttrValue* value) {
  STREAM(handle);
  REQUIRE(value, cudaErrorInvalidValue);
  return Locked(), answer(&stream->attributes[id], *value);
}
API cudaStreamGetAttribute(cudaStream_t handle, cudaStreamAttrID id, cudaStreamAttrValue* value) {
  STREAM(handle);
  return Locked(), answer(value, stream->attributes[id]);
}
API cudaStreamCopyAttributes(cudaStream_t to, cudaStream_t from) {
  REQUIRE(stream_of(to) && stream_of(from), cudaErrorInvalidResourceHandle);
  return Locked(), answer(&stream_of(to)->attributes, stream_of(from)->attributes);
}

API cudaStreamQuery(cudaStream_t handle) {
  STREAM(handle);
  TRY(refuse_beside_capture(stream));
  return refuse_in_capture(stream);
}
API cudaStreamSynchronize(cudaStream_t stream) {
  TRY(cudaStreamQuery(stream));
  return runtime::note_wait(), cudaSuccess;
}

API cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  cudaHostNodeParams call{function, data};
  Work work;
  TRY(call_work(work, &call));
  return submit(stream, work);
}
API cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags) {
  REQUIRE(callback && !flags, cudaErrorInvalidValue);
  TRY(cudaStreamQuery(stream));
  return callback(stream, cudaSuccess, data), cudaSuccess;
}

API cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  REQUIRE(event && flags < 8 && (!(flags & cudaEventInterprocess) || flags & cudaEventDisableTiming),
          cudaErrorInvalidValue);
  return answer(event, Events::add(new CUevent_st{flags}));
}
API cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }
API cudaEventDestroy(cudaEvent_t event) { return status(Events::destroy(event) ? 0 : cudaErrorInvalidResourceHandle); }

API cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t handle, unsigned flags) {
  STREAM(handle);
  REQUIRE(Events::has(event), cudaErrorInvalidResourceHandle);
  if (stream->capture && !(flags & cudaEventRecordExternal))
    return event->capture = stream->capture, event->last_nodes = stream->last_nodes, cudaSuccess;
  Work work{cudaGraphNodeTypeEventRecord};
  work.event = event;
  return submit(handle, work);
}
API cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return cudaEventRecordWithFlags(event, stream, 0); }

API cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned flags) {
  STREAM(handle);
  REQUIRE(Events::has(event), cudaErrorInvalidResourceHandle);
  if (!(flags & cudaEventWaitExternal)) return join_capture(*stream, *event);
  Work work{cudaGraphNodeTypeWaitEvent};
  work.event = event;
  return submit(handle, work);
}

API cudaEventQuery(cudaEvent_t event) {
  REQUIRE(Events::has(event), cudaErrorInvalidResourceHandle);
  REQUIRE(!event->capture || event->capture->has_ended, cudaErrorCapturedEvent);
  return cudaSuccess;
}
API cudaEventSynchronize(cudaEvent_t event) {
  TRY(cudaEventQuery(event));
  return runtime::note_wait(), cudaSuccess;
}
API cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (cudaEvent_t event : {start, end}) {
    TRY(cudaEventQuery(event));
    REQUIRE(event->nanoseconds && !(event->flags & cudaEventDisableTiming), cudaErrorInvalidResourceHandle);
  }
  return answer(milliseconds, float(end->nanoseconds - start->nanoseconds) * 1e-6f);
}
