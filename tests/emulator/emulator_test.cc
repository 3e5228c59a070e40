// Kernels with known bugs, to show that the emulator brings them out.

#include <gtest/gtest.h>
#include <hip/hip_runtime.h>

#include <cstdint>
#include <vector>

namespace {

constexpr unsigned kThreads = 128;
constexpr emulator::Settings kAllSettings[] = {{64, false}, {64, true}, {32, false}, {32, true}};

std::vector<unsigned> Results(void (*kernel)(unsigned*), emulator::Settings settings,
                              std::size_t shared_bytes = kThreads * sizeof(unsigned)) {
  emulator::CurrentSettings() = settings;
  std::vector<unsigned> out(kThreads);
  hipLaunchKernelGGL(kernel, dim3(1), dim3(kThreads), shared_bytes, nullptr, out.data());
  EXPECT_EQ(hipGetLastError(), hipSuccess);
  return out;
}

template <class Mask>
__global__ void CountLanes(unsigned* out) {
  const auto mask = static_cast<Mask>(__ballot(1));
  if (threadIdx.x % warpSize == 0) atomicAdd(out, __popcll(mask));
}

TEST(EmulatorTest, CatchesA32BitBallotAtWave64) {
  for (const emulator::Settings settings : kAllSettings) {
    EXPECT_EQ(Results(CountLanes<std::uint64_t>, settings)[0], kThreads);
    EXPECT_EQ(Results(CountLanes<std::uint32_t>, settings)[0] == kThreads, settings.wave == 32);
  }
}

template <bool kWaits>
__global__ void ShareFirst(unsigned* out) {
  HIP_DYNAMIC_SHARED(unsigned, shared)
  if (threadIdx.x == 0) shared[0] = 7;
  if (kWaits) __syncthreads();
  out[threadIdx.x] = shared[0];
}

TEST(EmulatorTest, CatchesAMissingBarrierInOneOrder) {
  const std::vector<unsigned> sevens(kThreads, 7);
  for (const emulator::Settings settings : kAllSettings) {
    EXPECT_EQ(Results(ShareFirst<true>, settings), sevens);
    EXPECT_EQ(Results(ShareFirst<false>, settings) == sevens, !settings.reverses);
  }
}

__global__ void SumWave(unsigned* out) {
  unsigned sum = threadIdx.x;
  for (unsigned lanes = 1; lanes < warpSize; lanes *= 2)
    sum += __shfl_xor(sum, static_cast<int>(lanes));
  out[threadIdx.x] = sum + __shfl_up(threadIdx.x, 1);
}

TEST(EmulatorTest, ShufflesStayWithinTheirWave) {
  EXPECT_EQ(Results(SumWave, {64, false})[32], 63 * 64 / 2 + 31);
  EXPECT_EQ(Results(SumWave, {32, false})[32], (32 + 63) * 32 / 2 + 32);
}

__global__ void OverrunGlobal(unsigned* out) { out[threadIdx.x + 1] = 0; }

__global__ void OverrunShared(unsigned* /*out*/) {
  HIP_DYNAMIC_SHARED(unsigned, shared)
  shared[threadIdx.x + 1] = 0;
}

TEST(EmulatorDeathTest, CatchesAnOverrun) {
#ifndef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "needs AddressSanitizer";
#endif
  EXPECT_DEATH(Results(OverrunGlobal, {64, false}), "heap-buffer-overflow");
  EXPECT_DEATH(Results(OverrunShared, {64, false}), "heap-buffer-overflow");
}

TEST(EmulatorTest, RefusesAGridThatHipRefuses) {
  hipLaunchKernelGGL(OverrunGlobal, dim3(1 << 24), dim3(256), 0, nullptr, nullptr);
  EXPECT_EQ(hipGetLastError(), hipErrorInvalidConfiguration);
}

}  // namespace
