#include "models/ops/loss/ctc_kernel.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// A path runs through states: a blank, the first symbol, a blank, the second symbol, and so on.
template <class Real>
struct Lattice {
  static constexpr Real kNever = -std::numeric_limits<Real>::infinity();

  const Real* scores;
  const std::int64_t* label;
  std::int64_t classes;
  std::int64_t blank;
  std::int64_t states;

  C10_HOST_DEVICE static Real add(Real a, Real b, Real c = kNever) {
    if (a == kNever && b == kNever && c == kNever) return kNever;
    const Real most = std::max(a, std::max(b, c));
    return most + std::log(std::exp(a - most) + std::exp(b - most) + std::exp(c - most));
  }

  C10_HOST_DEVICE std::int64_t place(std::int64_t frame, std::int64_t state) const {
    return frame * classes + (state % 2 == 0 ? blank : label[state / 2]);
  }

  // Whether a path may come to this state without the blank before it.
  C10_HOST_DEVICE bool follows_directly(std::int64_t state) const {
    return state % 2 == 1 && state > 1 && state < states &&
           label[state / 2] != label[state / 2 - 1];
  }

  // Row t + 1 gets the weight of the paths that are in each state at frame t.
  C10_HOST_DEVICE Real forward(std::int64_t frames, Real* rows) const {
    for (std::int64_t s = 0; s < states; ++s) rows[s] = s == 0 ? 0 : kNever;
    for (std::int64_t t = 0; t < frames; ++t, rows += states) {
      for (std::int64_t s = 0; s < states; ++s) {
        rows[states + s] = scores[place(t, s)] + add(rows[s], s > 0 ? rows[s - 1] : kNever,
                                                     follows_directly(s) ? rows[s - 2] : kNever);
      }
    }
    return add(rows[states - 1], states > 1 ? rows[states - 2] : kNever);
  }

  // The first row, which is no longer needed, holds the weight of the ways from a state to the end.
  C10_HOST_DEVICE void backward(std::int64_t frames, Real* rows, Real total,
                                Real* gradients) const {
    Real* rest = rows;
    for (std::int64_t s = 0; s < states; ++s) rest[s] = s + 2 >= states ? 0 : kNever;
    for (std::int64_t t = frames - 1; t >= 0; --t) {
      for (std::int64_t s = 0; s < states; ++s) {
        gradients[place(t, s)] -= std::exp(rows[(t + 1) * states + s] + rest[s] - total);
        rest[s] += scores[place(t, s)];
      }
      for (std::int64_t s = 0; s < states; ++s) {
        rest[s] = add(rest[s], s + 1 < states ? rest[s + 1] : kNever,
                      follows_directly(s + 2) ? rest[s + 2] : kNever);
      }
    }
  }
};

// An element is a whole sequence, so no sum depends on the order of threads.
template <class Real>
struct SequenceLoss : Ctc {
  C10_HOST_DEVICE void operator()(std::int64_t n) const {
    const std::int64_t* label = labels + n * longest_label;
    std::int64_t symbols = 0;
    while (symbols < longest_label && label[symbols] >= 0 && label[symbols] < classes) ++symbols;
    const Lattice<Real> lattice{static_cast<const Real*>(log_probabilities) + n * frames * classes,
                                label, classes, blank, 2 * symbols + 1};
    Real* rows = static_cast<Real*>(paths) + n * (frames + 1) * (2 * longest_label + 1);
    const std::int64_t length = std::min(std::max(lengths[n], std::int64_t{0}), frames);
    const Real total = lattice.forward(length, rows);
    const bool fits = total != Lattice<Real>::kNever;
    static_cast<Real*>(losses)[n] = fits ? -total : 0;
    if (fits) {
      lattice.backward(length, rows, total, static_cast<Real*>(gradients) + n * frames * classes);
    }
  }
};

}  // namespace

void ctc(c10::Device device, const Ctc& task) {
  with_type(task.dtype, [&](auto zero) {
    launch(device, task.count, 4, SequenceLoss<Wide<decltype(zero)>>{task});
  });
}

}  // namespace keel::kernels
