#pragma once

// Tensor cores and pipelined copies, from sm_80 on. `PortableMatrixUnit` says what each function
// does. See src/gpu/README.md.

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/portable_matrix.cuh"
#include "gpu/runtime/status.h"
#include "math/types.h"
#include "shared_memory.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::nvidia {

// The shared memory that a block may have on the current device.
inline std::size_t MaxSharedBytes() {
  int bytes = 0;
  Check(QueryMaxSharedBytes(&bytes), "query the device");
  return static_cast<std::size_t>(bytes);
}

#if __CUDA_ARCH__ >= 800

struct MatrixUnit {
  static constexpr bool kIsNative = true;

  template <class T>
  __device__ static void Mma(std::array<float, 4>& c, const std::array<std::uint32_t, 4>& a,
                             const std::array<std::uint32_t, 2>& b) {
    if constexpr (std::is_same_v<T, math::Float16>) {
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    } else {
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    }
  }

  template <bool kTransposed, class Row>
  __device__ static std::array<std::uint32_t, 4> LoadMatrices(const Row& row) {
    const std::uint32_t address = SharedAddress(row(LaneId() / 8, LaneId() % 8));
    std::array<std::uint32_t, 4> words;
    if constexpr (kTransposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(address)
                   : "memory");
    }
    return words;
  }

  template <class T>
  __device__ static std::uint32_t PackHalves(float low, float high) {
    std::uint32_t word;
    if constexpr (std::is_same_v<T, math::Float16>) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    }
    return word;
  }

  __device__ static float Exp2(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
  }

  __device__ static void CopyAsyncOrZero(void* to, const void* from, bool is_wanted) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(SharedAddress(to)),
                 "l"(__cvta_generic_to_global(from)), "r"(is_wanted ? 16 : 0)
                 : "memory");
  }

  __device__ static void CommitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

  template <int kPending>
  __device__ static void WaitForCopies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
  }

 private:
  __device__ static std::uint32_t SharedAddress(const void* pointer) {
    return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
  }
};

#else

struct MatrixUnit : PortableMatrixUnit {};

#endif

}  // namespace infini::ops::inline triops_abi::nvidia
