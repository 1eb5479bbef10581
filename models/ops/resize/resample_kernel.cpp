#include "models/ops/resize/resample_kernel.h"

#include <array>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// An element is up to kLanes neighbours in the target. Forward and backward both gather, so sums
// keep their order.
template <class T, std::int64_t kLanes>
struct Gather : Resample {
  using Real = Wide<T>;

  C10_HOST_DEVICE std::int64_t pieces() const { return (inner + kLanes - 1) / kLanes; }
  C10_HOST_DEVICE std::int64_t targets() const { return backward ? axis.from : axis.to; }
  std::int64_t count() const { return outer * targets() * pieces(); }

  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const std::int64_t line = element / pieces();
    const std::int64_t first = element % pieces() * kLanes;
    const std::int64_t lanes = inner - first < kLanes ? inner - first : kLanes;
    const std::int64_t here = line % targets();
    const T* in = static_cast<const T*>(source) +
                  line / targets() * (backward ? axis.to : axis.from) * inner + first;

    std::array<Real, kLanes> sums;
    for (std::int64_t i = 0; i < lanes; ++i) sums[i] = 0;
    const auto [begin, end] = backward ? axis.outputs_around(here) : axis.inputs_of<Real>(here);
    for (std::int64_t there = begin; there < end; ++there) {
      const Real weight =
          backward ? axis.weight<Real>(there, here) : axis.weight<Real>(here, there);
      if (weight == 0) continue;
      for (std::int64_t i = 0; i < lanes; ++i) {
        sums[i] += weight * static_cast<Real>(in[there * inner + i]);
      }
    }
    T* out = static_cast<T*>(target) + line * inner + first;
    for (std::int64_t i = 0; i < lanes; ++i) out[i] = static_cast<T>(sums[i]);
  }
};

}  // namespace

void resample(c10::Device device, const Resample& task) {
  with_type(task.dtype, [&](auto zero) {
    const auto run = [&](const auto& kernel) { launch(device, kernel.count(), 64, kernel); };
    if (device.is_cpu()) return run(Gather<decltype(zero), 512>{task});
    return run(Gather<decltype(zero), 8>{task});
  });
}

}  // namespace keel::kernels
