#include "models/ops/random/priorities_kernel.h"

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// Every line of a round permutes the numbers below 2^31, so no two elements tie.
// Checkpoints rely on these numbers: changing them changes how old runs continue.
struct Permute {
  const std::int64_t* key_bits;
  std::int32_t* priorities;

  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const auto key = static_cast<std::uint64_t>(*key_bits);
    auto x = static_cast<std::uint32_t>(element);
    for (unsigned round = 0; round < 4; ++round) {
      x = (x + static_cast<std::uint32_t>(key >> (11 * round))) * 0x2c1b3c6dU & 0x7fffffffU;
      x ^= x >> 15U;
    }
    priorities[element] = static_cast<std::int32_t>(x);
  }
};

}  // namespace

void draw_priorities(c10::Device device, const std::int64_t* key, std::int64_t count,
                     std::int32_t* priorities) {
  launch(device, count, 32768, Permute{key, priorities});
}

}  // namespace keel::kernels
