// The generator is the Mersenne Twister, MT19937. Each word of its next state needs the word 227
// places before it, so 227 lanes, with up to three words each, can compute a state without
// communicating.

#include "models/ops/random/masks_kernel.h"

#include <array>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

constexpr int kWords = 624;
constexpr int kTwisterLanes = 227;

struct Twister {
  C10_HOST_DEVICE void seed(std::int64_t key) {
    auto word = static_cast<std::uint32_t>(key);
    for (int i = 0; i < kWords; ++i) {
      states[0][i] = word;
      word = 1812433253U * (word ^ word >> 30U) + static_cast<std::uint32_t>(i + 1);
    }
  }

  /// One lane's part of the state number `turn` + 1, and of the mask.
  C10_HOST_DEVICE void advance(const RandomMask& task, std::int64_t turn, int lane) {
    const auto& now = states[turn % 2];
    std::uint32_t word = now[lane + kWords - kTwisterLanes];
    for (int i = lane; i < kWords; i += kTwisterLanes) {
      // The last word needs the new first one, which is another lane's.
      const std::uint32_t next =
          i + 1 < kWords ? now[i + 1] : now[kWords - kTwisterLanes] ^ twist(now[0], now[1]);
      word ^= twist(now[i], next);
      states[1 - turn % 2][i] = word;
      const std::int64_t place = turn * kWords + i;
      if (place < task.count) task.kept[place] = uniform(word) >= task.probability;
    }
  }

  C10_HOST_DEVICE static std::uint32_t twist(std::uint32_t upper, std::uint32_t lower) {
    return ((upper & 0x80000000U) | (lower & 0x7fffffffU)) >> 1U ^ (lower & 1U) * 0x9908b0dfU;
  }

  C10_HOST_DEVICE static float uniform(std::uint32_t word) {
    word ^= word >> 11U;
    word ^= word << 7U & 0x9d2c5680U;
    word ^= word << 15U & 0xefc60000U;
    word ^= word >> 18U;
    return static_cast<float>(word & 0xffffffU) * 0x1p-24F;
  }

  std::array<std::array<std::uint32_t, kWords>, 2> states;
};

#ifdef __CUDACC__
__global__ void __launch_bounds__(kTwisterLanes) draw_by_lanes(const RandomMask task) {
  __shared__ Twister twister;
  if (threadIdx.x == 0) twister.seed(*task.key);
  for (std::int64_t turn = 0; turn * kWords < task.count; ++turn) {
    __syncthreads();
    twister.advance(task, turn, threadIdx.x);
  }
}
#endif

}  // namespace

void draw_mask([[maybe_unused]] c10::Device device, const RandomMask& task) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    draw_by_lanes<<<1, kTwisterLanes, 0, c10::cuda::getCurrentCUDAStream(device.index())>>>(task);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return;
  }
#endif
  Twister twister;
  twister.seed(*task.key);
  for (std::int64_t turn = 0; turn * kWords < task.count; ++turn) {
    for (int lane = 0; lane < kTwisterLanes; ++lane) twister.advance(task, turn, lane);
  }
}

}  // namespace keel::kernels
