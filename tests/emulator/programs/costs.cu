// Each function asks one kind of thing of the runtime. API(Malloc) is cudaMalloc or hipMalloc.
#include <cuda_runtime.h>

#ifdef __HIP_PLATFORM_AMD__
#define API(name) hip##name
#else
#define API(name) cuda##name
#endif
#define CALLS(name) extern "C" void name([[maybe_unused]] char* array)

namespace {
template <class T, int count>
__global__ void stage(T* out) {
  __shared__ T staged[count];
  staged[threadIdx.x] = 1;
  *out = staged[threadIdx.x];
}
}  // namespace
extern "C" __global__ void plain() {}
__device__ int symbol;

static void *memory, *other, *pinned;
static int pageable, registered;

CALLS(set_up) { API(MallocHost)(&pinned, 64), API(HostRegister)(&registered, 4, 0); }

CALLS(kernels) {
  stage<float, 8><<<dim3(2, 3), 8, 100>>>((float*)array);
  plain<<<1, 2048>>>();  // It is refused.
  plain<<<1, dim3(1, 2, 3)>>>();
  API(Memset2D)(array, 8, 0, 4, 4);
  API(MemcpyAsync)(array, array + 8, 8, API(MemcpyDeviceToDevice));
}

CALLS(scratch) {
  size_t pitch;
  API(Malloc)(&memory, 1000), API(MallocPitch)(&other, &pitch, 100, 2);
  API(Free)(memory), API(Free)(other), API(Free)(nullptr);
  API(MallocManaged)(&memory, 1500), API(Free)(memory);
}

CALLS(pinned_memory) { API(MallocHost)(&memory, 1000), API(FreeHost)(memory); }

CALLS(stream_ordered) {
  API(MemPool_t) pool;
  API(MemPoolProps) properties = {};
  properties.allocType = API(MemAllocationTypePinned);
  properties.location = {API(MemLocationTypeDevice), 0};
  uint64_t keep = UINT64_MAX, kept = 0;
  API(DeviceGetDefaultMemPool)(&pool, 0), API(MemPoolSetAttribute)(pool, API(MemPoolAttrReleaseThreshold), &keep);
  API(MemPoolGetAttribute)(pool, API(MemPoolAttrReleaseThreshold), &kept);
  API(MemPoolCreate)(&pool, &properties);
  API(MallocAsync)(&memory, kept == keep ? 300 : 0, nullptr), API(MallocFromPoolAsync)(&other, 400, pool, nullptr);
  API(FreeAsync)(memory, nullptr), API(Free)(other), API(MemPoolTrimTo)(pool, 0), API(MemPoolDestroy)(pool);
}

CALLS(leak) { API(MallocAsync)(&memory, 4096, nullptr); }

CALLS(ring_of_five) {
  static void* ring[5];
  static int turn;
  if (void*& slot = ring[turn++ % 5]; !slot) API(Malloc)(&slot, 4096);
}

CALLS(keeps_the_last) {
  static void* last;
  API(MallocAsync)(&memory, 4096, nullptr), API(FreeAsync)(last, nullptr);
  last = memory;
}

CALLS(synchronises) {
  API(Event_t) event;
  API(EventCreate)(&event), API(EventRecord)(event);
  API(DeviceSynchronize)(), API(StreamSynchronize)(nullptr), API(EventSynchronize)(event);
  API(StreamWaitEvent)(nullptr, event), API(StreamQuery)(nullptr), API(EventQuery)(event), API(EventDestroy)(event);
}

CALLS(copies_that_wait) {
  int local;
  API(Memcpy)(array, pinned, 4, API(MemcpyHostToDevice));
  API(Memcpy2D)(pinned, 8, array, 8, 4, 4, API(MemcpyDeviceToHost));
  API(MemcpyToSymbol)(symbol, &pageable, 4);
  API(MemcpyAsync)(&pageable, array, 4, API(MemcpyDeviceToHost));
  API(MemcpyFromSymbolAsync)(&pageable, symbol, 4);
  API(MemcpyAsync)(&local, array, 4, API(MemcpyDefault));
}

CALLS(copies_that_do_not) {
  API(Memcpy)(array, array + 8, 4, API(MemcpyDeviceToDevice));
  API(Memcpy)(array, array + 8, 4, API(MemcpyDefault));
  API(Memcpy)(&pageable, array, 0, API(MemcpyDeviceToHost));  // It starts nothing.
  API(Memcpy2DAsync)(pinned, 8, array, 8, 4, 4, API(MemcpyDeviceToHost));
  API(MemcpyAsync)(&registered, array, 4, API(MemcpyDeviceToHost));
  API(MemcpyToSymbolAsync)(symbol, &pageable, 4);
}
