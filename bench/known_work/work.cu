// Kernels whose work is known: a spin of so many cycles, and a copy. PER_MILLE scales the work of both.
#include <cuda_runtime.h>

#include <chrono>

constexpr long long PER_MILLE = 1000;

// What else each launch costs, beside its kernel.
enum Burden { NOTHING, HOST_TIME, SCRATCH, LEAK, DEVICE_WAIT, STREAM_WAIT, POOL };
constexpr Burden BURDEN = NOTHING;

static int finish(cudaStream_t stream) {
    void* memory;
    static int pooled;
    if (BURDEN == HOST_TIME) {
        auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
        while (std::chrono::steady_clock::now() < end) {}
    }
    if (BURDEN == SCRATCH && !cudaMallocAsync(&memory, 256 << 20, stream)) cudaFreeAsync(memory, stream);
    if (BURDEN == LEAK || (BURDEN == POOL && pooled++ < 8)) cudaMalloc(&memory, 1 << 20);
    if (BURDEN == DEVICE_WAIT) cudaDeviceSynchronize();
    if (BURDEN == STREAM_WAIT) cudaStreamSynchronize(stream);
    return cudaGetLastError();
}

__global__ void spin_kernel(long long cycles, int* done) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
    *done = 1;
}

// Bound by memory, as most real kernels are.
__global__ void copy_kernel(const float4* source, float4* target, long long count, int* done) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) target[i] = source[i];
    if (i == count - 1) *done = 1;
}

extern "C" int spin(long long cycles, int* done, cudaStream_t stream) {
    spin_kernel<<<1, 1, 0, stream>>>(cycles * PER_MILLE / 1000, done);
    return finish(stream);
}

extern "C" int copy(const float4* source, float4* target, long long count, int* done, cudaStream_t stream) {
    count = count * PER_MILLE / 1000;
    copy_kernel<<<(count + 255) / 256, 256, 0, stream>>>(source, target, count, done);
    return finish(stream);
}

// The rest misbehave, each in one way.

extern "C" int spin_twice(long long cycles, int* done, cudaStream_t stream) {
    spin(cycles / 2, done, stream);
    return spin(cycles / 2, done, stream);
}

extern "C" int spin_and_wait(long long cycles, int* done, cudaStream_t stream) {
    spin(cycles, done, stream);
    return cudaStreamSynchronize(stream);
}

extern "C" int spin_on_default_stream(long long cycles, int* done, cudaStream_t) { return spin(cycles, done, 0); }

extern "C" int spin_on_own_stream(long long cycles, int* done, cudaStream_t) {
    static cudaStream_t own;
    if (!own) cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    return spin(cycles, done, own);
}

extern "C" int spin_once_only(long long cycles, int* done, cudaStream_t stream) {
    static int calls;
    static int* elsewhere;
    if (!elsewhere) cudaMalloc(&elsewhere, sizeof(int));
    return spin(cycles, ++calls <= 2 ? done : elsewhere, stream);
}

extern "C" int spin_illegally(long long cycles, int*, cudaStream_t stream) { return spin(cycles, (int*)64, stream); }

extern "C" int spin_for_long(long long, int* done, cudaStream_t stream) { return spin(20000000000LL, done, stream); }
