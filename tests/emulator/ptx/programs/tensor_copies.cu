// Hopper's bulk copies of tensors. Each scenario prints checksums of what it moved. tensor_copies.txt has an H200's.
#include <cuda.h>

#include "device_scenario.h"

constexpr int box_bytes = 4096, tensor_bytes = 1 << 16;

struct Request {
  CUtensorMap map;
  int at[4], bytes;
  unsigned short offsets[2];
};

enum Kind { load_box, load_patches, store_box, add_box };

template <Kind kind>
__global__ void copy(const __grid_constant__ Request request, unsigned char* seen) {
  __shared__ alignas(1024) unsigned char box[box_bytes];
  __shared__ long long landed;
  unsigned place = __cvta_generic_to_shared(box), barrier = __cvta_generic_to_shared(&landed);
  const int* at = request.at;
  for (int i = threadIdx.x; i < box_bytes; i += 32) box[i] = i * 5 + i / 256;
  if (!threadIdx.x) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier));
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
#define OPERANDS ::"r"(place), "l"(&request.map), "r"(barrier), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "h"(request.offsets[0]), "h"(request.offsets[1]), "r"(request.bytes) : "memory"
  if (!threadIdx.x && kind <= load_patches) asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%2], %9;" OPERANDS);
  if (!threadIdx.x && kind == load_box)
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];" OPERANDS);
  if (!threadIdx.x && kind == load_patches)
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" OPERANDS);
  if (!threadIdx.x && kind == store_box)
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%3, %4, %5}], [%0];" OPERANDS);
  if (!threadIdx.x && kind == add_box)
    asm volatile("cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group [%1, {%3, %4, %5}], [%0];" OPERANDS);
  if (kind <= load_patches)
    asm volatile("{ .reg .pred ended; again: mbarrier.try_wait.parity.shared.b64 ended, [%2], 0; @!ended bra again; }" OPERANDS);
  else asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
  for (int i = threadIdx.x; i < box_bytes; i += 32) seen[i] = box[i];
}

template <class Function>
Function* driver(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
  return reinterpret_cast<Function*>(function);
}

unsigned state = 1;
int below(int limit) { return ((state = state * 1664525 + 1013904223) >> 8) % limit; }

template <Kind kind>
void try_many(const char* name) {
  std::vector<unsigned char> contents(tensor_bytes);
  unsigned char *tensor = zeros<unsigned char>(tensor_bytes), *seen = zeros<unsigned char>(box_bytes);
  for (int trial = 0; trial < 24; ++trial) {
    for (unsigned char& byte : contents) byte = below(256);
    cudaMemcpy(tensor, contents.data(), tensor_bytes, cudaMemcpyHostToDevice);
    bool is_load = kind <= load_patches;
    int swizzle = trial % 4, size = kind == add_box || below(2) ? 4 : 2, row = swizzle ? 16 << swizzle : 16 + 16 * below(4);
    auto type = kind == add_box ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : size == 4 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    auto fill = CUtensorMapFloatOOBfill(is_load && trial % 5 == 4);
    cuuint64_t sizes[] = {cuuint64_t(16 / size * (2 + below(8))), cuuint64_t(3 + below(5)), cuuint64_t(3 + below(4)), 3};
    cuuint64_t strides[] = {176, 176 * 8, 176 * 8 * 7};
    cuuint32_t steps[] = {1, cuuint32_t(1 + below(2)), cuuint32_t(1 + below(2)), 1};
    Request request{{}, {16 / size * (below(3) - is_load), below(4) - is_load, below(4) - is_load, below(2)}};
    if (kind == load_patches) {
      int lower[] = {-1, -1 - below(2)}, upper[] = {-below(2), 1 - below(3)}, pixels = 8 + below(24);
      request.at[1] = lower[0] + steps[1] * below(2), request.at[2] = lower[1];
      request.offsets[0] = below(3), request.offsets[1] = below(3);
      request.bytes = row * pixels;
      EXPECT(!driver<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col")(
          &request.map, type, 4, tensor, sizes, strides, lower, upper, row / size, pixels, steps, {},
          CUtensorMapSwizzle(swizzle), {}, fill));
    } else {
      cuuint32_t box[] = {cuuint32_t(row / size), cuuint32_t(1 + below(8)), cuuint32_t(1 + below(4))};
      request.bytes = row * ((box[1] + steps[1] - 1) / steps[1]) * ((box[2] + steps[2] - 1) / steps[2]);
      EXPECT(!driver<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled")(
          &request.map, type, 3, tensor, sizes, strides, box, steps, {}, CUtensorMapSwizzle(swizzle), {}, fill));
    }
    copy<kind><<<1, 32>>>(request, seen);
    unsigned sum = 0;
    for (unsigned char byte : is_load ? fetched(seen, box_bytes) : fetched(tensor, tensor_bytes)) sum = sum * 31 + byte;
    printf("%s %d %08x\n", name, trial, sum);
  }
}

SCENARIO(boxes_loaded) { try_many<load_box>("box"); }
SCENARIO(patches_loaded) { try_many<load_patches>("patches"); }
SCENARIO(boxes_stored) { try_many<store_box>("stored"); }
SCENARIO(boxes_added) { try_many<add_box>("added"); }
