#include "models/ops/loss/pixel_entropy_kernel.h"

#include <array>
#include <cmath>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// An element is the pixels between two columns of logits, and adds to the gradients of both. The
// even gaps and the odd ones take turns, so no two elements write to one place.
template <class Real>
struct GapEntropy : PixelEntropy {
  std::int64_t parity;

  C10_HOST_DEVICE std::int64_t gaps() const { return (axis.from + 1 - parity) / 2; }

  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const std::int64_t row = element / gaps();
    const std::int64_t gap = element % gaps() * 2 + parity;
    const std::int64_t left = (row * axis.from + gap) * classes;
    Real loss = 0;
    Real correct = 0;
    const auto [begin, end] = axis.outputs_around(gap);
    for (std::int64_t pixel = begin; pixel < end; ++pixel) {
      const auto [low, high, share] = axis.template locate<Real>(pixel);
      const std::int64_t label = labels[row * axis.to + pixel];
      if (low != gap || label >= classes) continue;
      score(left, left + (high - low) * classes, share, label, loss, correct);
    }
    static_cast<Real*>(sums)[row * axis.from + gap] = loss;
    static_cast<Real*>(sums)[(rows + row) * axis.from + gap] = correct;
  }

  C10_HOST_DEVICE void score(std::int64_t left, std::int64_t right, Real share, std::int64_t label,
                             Real& loss, Real& correct) const {
    const auto* in = static_cast<const Real*>(logits);
    std::array<Real, kMaxPixelClasses> z;
    for (std::int64_t c = 0; c < classes; ++c) {
      z[c] = (1 - share) * in[left + c] + share * in[right + c];
    }
    const Real wanted = z[label];
    Real most = wanted;
    for (std::int64_t c = 0; c < classes; ++c) most = z[c] > most ? z[c] : most;
    Real total = 0;
    for (std::int64_t c = 0; c < classes; ++c) total += z[c] = std::exp(z[c] - most);

    const Real weight = static_cast<const Real*>(class_weights)[label];
    loss += weight * (std::log(total) + (most - wanted));
    correct += wanted == most ? 1 : 0;
    z[label] -= total;
    auto* out = static_cast<Real*>(gradients);
    const Real to_right = weight / total * share;
    const Real to_left = weight / total * (1 - share);
    for (std::int64_t c = 0; c < classes; ++c) out[left + c] += to_left * z[c];
    for (std::int64_t c = 0; c < classes; ++c) out[right + c] += to_right * z[c];
  }
};

}  // namespace

void pixel_entropy(c10::Device device, const PixelEntropy& task) {
  with_type(task.dtype, [&](auto zero) {
    for (const std::int64_t parity : {0, 1}) {
      const GapEntropy<Wide<decltype(zero)>> kernel{task, parity};
      launch(device, task.rows * kernel.gaps(), 64, kernel);
    }
  });
}

}  // namespace keel::kernels
