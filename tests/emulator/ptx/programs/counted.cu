// Launches whose counts can be worked out by hand. `counted FOLDER NAME...` leaves a record of each in the folder.
#include <cuda_pipeline.h>
#include <mma.h>

#include <cstdlib>
#include <string>

constexpr int N = 1 << 22, T = 256;
__constant__ float table[32];
__device__ int index_of_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void strided(const float* a, float* y, int stride, int n) {
  int i = index_of_thread();
  if (i < n) y[i] = a[i * stride % N];
}

__global__ void banks(float* y, int stride) {
  __shared__ float tile[32 * 33];
  for (int i = threadIdx.x; i < 32 * 33; i += 32) tile[i] = i;
  __syncthreads();
  y[index_of_thread()] = tile[threadIdx.x * stride];
}

// Each lane takes the branch in another turn, so the warp takes it in all 32.
__global__ void taking_turns(float* y, int turns) {
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn)
    if (turn == threadIdx.x % 32) y[index_of_thread()] = turn;
}

__device__ __noinline__ float called(const float* a) { return a[index_of_thread()]; }

// The lanes come together again after a call that only some make.
__global__ void calling(const float* a, float* y) { y[index_of_thread()] = threadIdx.x % 2 ? called(a) : 0; }

__global__ void adding(float* y, int mask) { atomicAdd(y + (index_of_thread() & mask), 1.0f); }

__global__ void indexed(const float* a, float* y, int n) {
  float kept[64];
  for (int j = 0; j < n; ++j) kept[j] = a[j * T + threadIdx.x];
  y[index_of_thread()] = kept[blockIdx.x % n] + table[threadIdx.x % 8];
}

__global__ void __launch_bounds__(1024, 2) spilling(const float* a, float* y) {
  float kept[48], sum = 0;
#pragma unroll
  for (int j = 0; j < 48; ++j) sum += kept[j] = ((const volatile float*)a)[j * 1024 + threadIdx.x];
#pragma unroll
  for (int j = 0; j < 48; ++j) ((volatile float*)y)[j * 1024 + threadIdx.x] = kept[j] * sum;
}

__global__ void product(const half* a, float* y, int turns) {
  using namespace nvcuda::wmma;
  __shared__ __align__(128) half tile[16][64];
  for (int i = threadIdx.x; i < 128; i += 32) __pipeline_memcpy_async(tile[0] + 8 * i, a + 8 * i, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(left, tile[0], 64);
  load_matrix_sync(right, tile[0] + 16, 64);
  for (int turn = 0; turn < turns; ++turn) mma_sync(sum, left, right, sum);
  store_matrix_sync(y + blockIdx.x * 256, sum, 16, mem_row_major);
}

__global__ void uneven(const float* a, float* y, int every, int turns) {
  float sum = 0;
  for (int j = 0; j < (blockIdx.x % every ? 1 : turns); ++j) sum += a[j % 1024 * T + threadIdx.x];
  y[index_of_thread()] = sum;
}

__global__ void gathering(const float* a, const int* places, float* y) {
  y[index_of_thread()] = a[places[index_of_thread()] & (N - 1)];
}

__global__ void by_rows(float* y) {
  if (threadIdx.x % 32 == 0) atomicAdd(y + blockIdx.x / 128, 1.0f);
}

int main(int count, char** words) {
  float *a, *y, *z;
  for (float** array : {&a, &y, &z}) cudaMalloc(array, N * sizeof(float)), cudaMemset(*array, 0, N * sizeof(float));
  for (int n = 2; n < count; ++n) {
    std::string name = words[n];
    setenv("WARPWATCH_EMULATOR_COUNTS", (words[1] + ("/" + name)).c_str(), 1);
    int multiprocessors;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    if (name == "neighbours" || name == "again") strided<<<N / T, T>>>(a, y, 1, N);
    if (name == "scattered") strided<<<N / T, T>>>(a, y, 33, N);
    if (name == "ragged") strided<<<N / T, T>>>(a, y, 1, N - T + 8);
    if (name == "crowded") strided<<<N / T, T, 40 << 10>>>(a, y, 1, N);
    if (name == "by_the_card") strided<<<multiprocessors, T>>>(a, y, 1, N);
    if (name == "padded") banks<<<1000, 32>>>(y, 33);
    if (name == "one_bank") banks<<<1000, 32>>>(y, 32);
    if (name == "broadcast") banks<<<1000, 32>>>(y, 0);
    if (name == "taking_turns") taking_turns<<<1000, 64>>>(y, 32);
    if (name == "calling") calling<<<1000, 64>>>(a, y);
    if (name == "apart") adding<<<N / T, T>>>(y, N - 1);
    if (name == "contended") adding<<<N / T, T>>>(y, 0);
    if (name == "by_rows") by_rows<<<N / T, T>>>(y);
    if (name == "with_a_copy") strided<<<N / T, T>>>(a, y, 1, N), cudaMemcpy(z, y, 4 * N, cudaMemcpyDeviceToDevice);
    if (name == "in_pieces")
      for (int at = 0; at < N; at += N / 64) strided<<<N / 64 / T, T>>>(a + at, y + at, 1, N / 64);
    if (name == "indexed") indexed<<<1000, T>>>(a, y, 64);
    if (name == "spilling") spilling<<<1, 1024>>>(a, y);
    if (name == "product") product<<<1000, 32>>>((half*)a, y, 100);
    if (name == "uneven") uneven<<<N / T, T>>>(a, y, 7, 20000);
    if (name == "too_long") uneven<<<2, T>>>(a, y, 1, 1 << 30);
    if (name == "gathering") gathering<<<N / T, T>>>(a, (int*)z, y);
    if (name == "steered") strided<<<N / T, T>>>(a, z, 1, N), gathering<<<N / T, T>>>(a, (int*)z, y);
    if (name == "chained") {
      cudaMemsetAsync(y, 0, N * sizeof(float));
      for (int turn = 0; turn < 100; ++turn) strided<<<N / T, T>>>(a, y, 1, N);
    }
    if (name == "only_a_fill") cudaMemsetAsync(y, 0, 4);
  }
  return cudaDeviceSynchronize();
}
