// Hopper's asynchronous instructions, one thin function each. Shared memory is named by its 32-bit address.
#pragma once

#include <cuda.h>

#include "product/packet.h"

namespace kernels::hopper {

__device__ inline uint32_t shared_address(const void* pointer) { return uint32_t(__cvta_generic_to_shared(pointer)); }

// A barrier in shared memory. Its phase ends when everyone has arrived and all announced bytes have landed.
struct Barrier {
  uint32_t address;

  __device__ void initialize(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }
  __device__ void arrive_and_expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
  }
  __device__ void arrive() const { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory"); }
  __device__ void wait(int parity) const {
    asm volatile(
        "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
        " @!ended bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

__device__ inline void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// Lets the next kernel start its set-up early; that kernel then waits for this one's results.
__device__ inline void allow_next_kernel() { asm volatile("griddepcontrol.launch_dependents;"); }
__device__ inline void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

template <int kRegisters>
__device__ inline void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ inline void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

__device__ inline void prefetch(const CUtensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

// Coordinates run from the innermost dimension outwards.
__device__ inline void copy_box(uint32_t target, const CUtensorMap& map, int3 at, Barrier landed) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];" ::
          "r"(target),
      "l"(&map), "r"(landed.address), "r"(at.x), "r"(at.y), "r"(at.z)
      : "memory");
}

// The pixels under one filter tap, for consecutive filter positions from `at` = (channel, x, y, image) on.
__device__ inline void copy_patches(uint32_t target, const CUtensorMap& map, int4 at, uint16_t across, uint16_t down,
                                    Barrier landed) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(target),
      "l"(&map), "r"(landed.address), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "h"(across), "h"(down)
      : "memory");
}

// Four 8 x 8 blocks of fp16. Lane l names row l % 8 of block l / 8, and holds a pair from row l / 4 of each block.
__device__ inline void store_blocks(Packet* row, const Packet& pairs) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
               "r"(pairs.words[0]), "r"(pairs.words[1]), "r"(pairs.words[2]), "r"(pairs.words[3])
               : "memory");
}

__device__ inline void load_blocks(const Packet* row, Packet& pairs) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs.words[0]), "=r"(pairs.words[1]), "=r"(pairs.words[2]), "=r"(pairs.words[3])
               : "r"(shared_address(row))
               : "memory");
}

// Predicated: behind a branch, each store would wait for its own load before the next load began.
__device__ inline void store_if(bool condition, Half* target, const Packet& values) {
  asm volatile("{ .reg .pred on; setp.ne.b32 on, %5, 0; @on st.global.v4.b32 [%0], {%1, %2, %3, %4}; }" ::"l"(target),
               "r"(values.words[0]), "r"(values.words[1]), "r"(values.words[2]), "r"(values.words[3]),
               "r"(int(condition)));
}

__device__ inline void store_if(bool condition, Half* target, Half value) {
  asm volatile("{ .reg .pred on; setp.ne.b32 on, %2, 0; @on st.global.b16 [%0], %1; }" ::"l"(target),
               "h"(bits_of(value)), "r"(int(condition)));
}

using kernels::atomic_add;

__device__ inline void atomic_add(Half* target, const Packet& addend) {
  asm volatile("red.global.add.noftz.v4.f16x2 [%0], {%1, %2, %3, %4};" ::"l"(target), "r"(addend.words[0]),
               "r"(addend.words[1]), "r"(addend.words[2]), "r"(addend.words[3])
               : "memory");
}

// max(value, floor), and NaN if value is.
__device__ inline float at_least(float value, float floor) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(floor));
  return value;
}

}  // namespace kernels::hopper
