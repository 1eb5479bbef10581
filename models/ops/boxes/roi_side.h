#pragma once

#include <algorithm>
#include <cmath>

#include <c10/macros/Macros.h>

namespace keel::kernels {

struct RoiSampling {
  /// The sampling points along each side of a bin. With 0, there is about one for each pixel.
  int samples = 0;
  /// Whether pixel i covers i to i + 1, rather than being centred on i.
  bool aligned = true;
};

/// One side of a box on its map. Bilinear sampling is separable, so a pixel's weight in a bin is
/// the product of its weights along the two sides.
template <class Real>
class RoiSide {
 public:
  C10_HOST_DEVICE RoiSide(RoiSampling sampling, Real from, Real to, Real scale, int bins,
                          int pixels)
      : start_(from * scale - (sampling.aligned ? Real{0.5} : 0)), pixels_(pixels) {
    const Real length = to * scale - from * scale;
    bin_ = (sampling.aligned ? length : std::max(length, Real{1})) / static_cast<Real>(bins);
    // The comparison also turns NaN into a bounded count.
    samples_ = std::abs(bin_) < kMaxSamples ? static_cast<int>(std::ceil(bin_)) : kMaxSamples;
    if (sampling.samples > 0) samples_ = sampling.samples;
  }

  /// False only if the bins from `first` up to `end` give the pixel no weight.
  C10_HOST_DEVICE bool may_reach(int pixel, int first, int end) const {
    const Real from = start_ + static_cast<Real>(first) * bin_ - static_cast<Real>(pixel);
    const Real to = start_ + static_cast<Real>(end) * bin_ - static_cast<Real>(pixel);
    return std::min(from, to) < 2 && std::max(from, to) > -2;
  }

  /// Calls `visit(pixel, weight)` for the pixels that a bin averages. Neighbouring samples share
  /// pixels, and adding their weights first halves the visits.
  template <class Visit>
  C10_HOST_DEVICE void for_each_pixel(int bin, const Visit& visit) const {
    const Real share = 1 / static_cast<Real>(samples_);
    int pixel = -1;
    Real weight = 0;
    Real next_weight = 0;
    for (int sample = 0; sample <= samples_; ++sample) {
      const Real at = start_ + bin_ * (static_cast<Real>(bin) +
                                       (static_cast<Real>(sample) + Real{0.5}) * share);
      const bool counts = sample < samples_ && at >= -1 && at <= static_cast<Real>(pixels_);
      const Real inside = counts ? std::clamp(at, Real{0}, static_cast<Real>(pixels_ - 1)) : -1;
      const int below = static_cast<int>(inside);
      for (; pixel != below && (weight != 0 || next_weight != 0); ++pixel) {
        visit(pixel, weight);
        weight = next_weight;
        next_weight = 0;
      }
      if (!counts) continue;
      pixel = below;
      const Real fraction = inside - static_cast<Real>(below);
      weight += (1 - fraction) * share;
      next_weight += fraction * share;
    }
  }

 private:
  static constexpr int kMaxSamples = 4096;

  Real start_;
  Real bin_;
  int samples_;
  int pixels_;
};

}  // namespace keel::kernels
