#include "models/ops/loss/losses_simd.h"

#include <array>
#include <cmath>
#include <limits>
#include <vector>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/loss/losses_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "models/ops/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::losses_simd::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

// Which lane, if any, is the label's, in a vector of classes that starts at `first`.
HWY_INLINE auto lane_of(std::int64_t label, std::int64_t first) {
  return hn::Eq(hn::Iota(Floats(), 0), all(static_cast<float>(label - first)));
}

void focal_loss(const kernels::FocalLoss& task, std::int64_t begin, std::int64_t end) {
  const std::int64_t classes = task.classes;
  const auto alpha = static_cast<float>(task.alpha);
  const Vector gamma = all(static_cast<float>(task.gamma));
  for (std::int64_t row = begin; row < end; ++row) {
    const float* logits = static_cast<const float*>(task.logits) + row * classes;
    float* gradients = static_cast<float*>(task.gradients) + row * classes;
    const float row_weight = static_cast<const float*>(task.row_weights)[row];
    Vector sum = all(0);
    for (std::int64_t c = 0; c < classes; c += kLanes) {
      const auto is_object = lane_of(task.labels[row], c);
      const Vector sign = hn::IfThenElse(is_object, all(-1), all(1));
      // With z the logit of the wrong answer, the loss is sigmoid(z)^gamma * softplus(z).
      const Vector z = hn::Mul(sign, load(logits + c, classes - c));
      const Vector small = decay(hn::Neg(hn::Abs(z)));
      const Vector larger = hn::Div(all(1), hn::Add(all(1), small));
      const Vector smaller = hn::Mul(small, larger);
      const Vector wrong = hn::IfThenElse(hn::Gt(z, all(0)), larger, smaller);
      const Vector right = hn::IfThenElse(hn::Gt(z, all(0)), smaller, larger);
      const Vector bend = hn::Log1p(Floats(), small);
      const Vector entropy = hn::Add(gate(z, z), bend);
      const Vector focus = task.gamma == 2
                               ? hn::Mul(wrong, wrong)
                               : decay(hn::Mul(gamma, hn::Sub(hn::Min(z, all(0)), bend)));
      const Vector weight = hn::Mul(
          focus, hn::IfThenElse(is_object, all(row_weight * alpha), all(row_weight * (1 - alpha))));
      sum = hn::Add(
          sum, hn::IfThenElseZero(hn::FirstN(Floats(), classes - c), hn::Mul(weight, entropy)));
      store(hn::Mul(hn::Mul(sign, weight), hn::MulAdd(hn::Mul(gamma, right), entropy, wrong)),
            gradients + c, classes - c);
    }
    static_cast<float*>(task.sums)[row] = hn::ReduceSum(Floats(), sum);
  }
}

// One row of logits and of their gradients, with the classes of each column in whole vectors.
class PixelRow {
 public:
  PixelRow(std::int64_t columns, std::int64_t classes)
      : classes_(classes),
        width_(round_up(classes, kLanes)),
        logits_(columns * width_, std::numeric_limits<float>::lowest() / 2),
        gradients_(logits_.size()) {}

  void start(const float* logits) {
    for (std::int64_t i = 0; i * width_ < std::ssize(logits_); ++i)
      copy(logits + i * classes_, classes_, &logits_[i * width_]);
    std::ranges::fill(gradients_, 0.0F);
  }

  void finish(float* gradients) const {
    for (std::int64_t i = 0; i * width_ < std::ssize(logits_); ++i)
      copy(&gradients_[i * width_], classes_, gradients + i * classes_);
  }

  // Adds one pixel to the gradients, and to the two sums.
  void score(kernels::Axis::Place<float> place, std::int64_t label, float weight, float& loss,
             float& correct) {
    const std::int64_t left = place.low * width_;
    const std::int64_t right = place.high * width_;
    const float share = place.share_of_high;
    Vector most = all(std::numeric_limits<float>::lowest());
    for (std::int64_t c = 0; c < width_; c += kLanes) {
      const Vector z = hn::MulAdd(all(share), load(&logits_[right + c]),
                                  hn::Mul(all(1 - share), load(&logits_[left + c])));
      most = hn::Max(most, z);
      store(z, &z_[c]);
    }
    const float top = hn::ReduceMax(Floats(), most);
    const float wanted = z_[label];
    Vector powers = all(0);
    for (std::int64_t c = 0; c < width_; c += kLanes) {
      const Vector power = decay(hn::Sub(load(&z_[c]), all(top)));
      powers = hn::Add(powers, power);
      store(power, &z_[c]);
    }
    const float total = hn::ReduceSum(Floats(), powers);
    loss += weight * (std::log(total) + (top - wanted));
    correct += wanted == top ? 1 : 0;
    for (std::int64_t c = 0; c < width_; c += kLanes) {
      const Vector gradient = hn::MulSub(load(&z_[c]), all(weight / total),
                                         hn::IfThenElseZero(lane_of(label, c), all(weight)));
      float* to_left = &gradients_[left + c];
      float* to_right = &gradients_[right + c];
      store(hn::MulAdd(gradient, all(1 - share), load(to_left)), to_left);
      store(hn::MulAdd(gradient, all(share), load(to_right)), to_right);
    }
  }

 private:
  std::int64_t classes_;
  std::int64_t width_;
  std::vector<float> logits_;
  std::vector<float> gradients_;
  std::array<float, kernels::kMaxPixelClasses> z_{};
};

void pixel_entropy(const kernels::PixelEntropy& task, std::int64_t begin, std::int64_t end) {
  const kernels::Axis& axis = task.axis;
  PixelRow own(axis.from, task.classes);
  for (std::int64_t row = begin; row < end; ++row) {
    const std::int64_t first = row * axis.from;
    float* losses = static_cast<float*>(task.sums) + first;
    float* correct = losses + task.rows * axis.from;
    own.start(static_cast<const float*>(task.logits) + first * task.classes);
    for (std::int64_t pixel = 0; pixel < axis.to; ++pixel) {
      const std::int64_t label = task.labels[row * axis.to + pixel];
      if (label >= task.classes) continue;
      const auto place = axis.locate<float>(pixel);
      own.score(place, label, static_cast<const float*>(task.class_weights)[label],
                losses[place.low], correct[place.low]);
    }
    own.finish(static_cast<float*>(task.gradients) + first * task.classes);
  }
}

}  // namespace
}  // namespace keel::losses_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::losses_simd {

HWY_EXPORT(focal_loss);
HWY_EXPORT(pixel_entropy);

void focal_loss(const kernels::FocalLoss& task, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(focal_loss)(task, begin, end);
}

void pixel_entropy(const kernels::PixelEntropy& task, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(pixel_entropy)(task, begin, end);
}

}  // namespace keel::losses_simd
#endif
