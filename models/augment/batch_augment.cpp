#include "models/augment/batch_augment.h"

#include <cmath>
#include <numeric>

#include <ATen/ATen.h>

#include "models/augment/preprocessor.h"
#include "models/augment/transforms.h"

namespace keel {
namespace {

// The fields of a mixed batch: the sample whose label each sample takes in ([N] int64), and the
// share of its own label that it keeps (one float64).
constexpr const char* kLabelPartners = "mix_label_partners";
constexpr const char* kLabelShare = "mix_label_share";

// Every kind of mixing leaves the same fields, so that one CUDA graph serves them all.
void mix(Fields& batch, const at::Tensor& partners, const at::Tensor& pixel_shares,
         double label_share) {
  ImagePreprocessor::plan_mix(batch, partners, pixel_shares);
  batch[kLabelPartners] = partners;
  batch[kLabelShare] = at::tensor({label_share});
}

at::Tensor even_shares(const Fields& batch, double share) {
  const auto [height, width] = ImagePreprocessor::input_size(batch);
  return at::full({height, width}, share, at::kDouble);
}

// Mixes each image with another of the batch, by a share from a beta distribution.
class BatchMixer : public BatchAugment {
 public:
  BatchMixer(const Options& options, const Context& context)
      : alpha_(options.get<double>("alpha", {0, 1e4, true})) {
    if (context.has_boxes) options.fail("type", "is for classifiers");
  }

  void apply(Fields& batch, const BatchDraw& draw) const final {
    Random random(draw.key.fold("mix"));
    const double share = random.beta(alpha_, alpha_);
    const at::Tensor partners = at::tensor(random.permutation(batch.at(kImage).size(0)));
    const auto [pixel_shares, label_share] = shares(batch, share, random);
    mix(batch, partners, pixel_shares, label_share);
  }

 private:
  // The share of its own value that each pixel keeps, and the share of its own label that an image
  // keeps.
  virtual std::pair<at::Tensor, double> shares(const Fields& batch, double share,
                                               Random& random) const = 0;

  double alpha_;
};

// Zhang et al., 2018, "mixup: Beyond Empirical Risk Minimization". It matches MMPreTrain's Mixup.
class Mixup final : public BatchMixer {
 public:
  using BatchMixer::BatchMixer;

 private:
  std::pair<at::Tensor, double> shares(const Fields& batch, double share,
                                       Random& /*random*/) const override {
    return {even_shares(batch, share), share};
  }
};

// Yun et al., 2019, "CutMix: Regularization Strategy to Train Strong Classifiers with Localizable
// Features". It matches MMPreTrain's CutMix.
class CutMix final : public BatchMixer {
 public:
  CutMix(const Options& options, const Context& context)
      : BatchMixer(options, context), follows_area_(options.get_or("correct_lam", true)) {
    if (options.has("cutmix_minmax")) sides_ = read_range(options, "cutmix_minmax", {}, kFraction);
  }

 private:
  std::pair<at::Tensor, double> shares(const Fields& batch, double share,
                                       Random& random) const override {
    const at::Tensor own = even_shares(batch, 1);
    const at::Tensor patch =
        crop(own, sides_ ? patch_within(size_of(own), *sides_, random)
                         : patch_around(size_of(own), std::sqrt(1 - share), random))
            .zero_();
    const double kept = 1 - static_cast<double>(patch.numel()) / static_cast<double>(own.numel());
    return {own, follows_area_ || sides_ ? kept : share};
  }

  static std::int64_t part_of(std::int64_t side, double share) {
    return static_cast<std::int64_t>(static_cast<double>(side) * share);
  }

  // A patch whose centre may be anywhere, so the image's edges may cut it short.
  static Box patch_around(Size whole, double side_share, Random& random) {
    const auto span = [&](std::int64_t side) {
      const std::int64_t half = part_of(side, side_share) / 2;
      const std::int64_t centre = random.below(side);
      return std::pair{std::max(centre - half, 0L), std::min(centre + half, side)};
    };
    const auto [top, bottom] = span(whole.height);
    const auto [left, right] = span(whole.width);
    return {top, left, {bottom - top, right - left}};
  }

  static Box patch_within(Size whole, Range side_shares, Random& random) {
    const auto between = [&](std::int64_t low, std::int64_t end) {
      return low + random.below(std::max(end - low, 1L));
    };
    const auto side = [&](std::int64_t most) {
      return between(part_of(most, side_shares.low), part_of(most, side_shares.high));
    };
    const Size size{side(whole.height), side(whole.width)};
    return {between(0, whole.height - size.height), between(0, whole.width - size.width), size};
  }

  bool follows_area_;
  std::optional<Range> sides_;
};

}  // namespace

RandomBatchAugment::RandomBatchAugment(const Options& options, const Registry& registry) {
  for (const Options& augment : options.one_or_many_sections("augments")) {
    augments_.push_back(registry.build<BatchAugment>(augment, {.has_boxes = false}));
  }
  const std::size_t count = augments_.size();
  limits_ = options.one_or_many(
      "probs", std::vector(count, 1 / static_cast<double>(std::max(count, 1UL))), kFraction);
  std::partial_sum(limits_.begin(), limits_.end(), limits_.begin());
  if (limits_.size() != count || (count > 0 && limits_.back() > 1 + 1e-9)) {
    options.fail("probs", "needs a number for each of the augments, with a sum of at most 1");
  }
}

void RandomBatchAugment::apply(Fields& batch, const BatchDraw& draw) const {
  if (augments_.empty()) return;
  const auto chosen =
      std::ranges::upper_bound(limits_, Random(draw.key.fold("batch augment")).uniform()) -
      limits_.begin();
  if (chosen < std::ssize(augments_)) {
    augments_[chosen]->apply(batch, draw);
  } else {
    mix(batch, at::arange(batch.at(kImage).size(0)), even_shares(batch, 1), 1);
  }
}

at::Tensor mixed_labels(const Fields& batch, const at::Tensor& labels, const at::Tensor& logits) {
  const at::Tensor* partners = batch.find(kLabelPartners);
  if (!partners) return labels;
  const at::Tensor own =
      labels.unsqueeze(1).eq(at::arange(logits.size(1), labels.options())).to(logits.dtype());
  return at::lerp(own.index_select(0, *partners), own, batch.at(kLabelShare).to(logits.dtype()));
}

void register_batch_mixing(Registry& registry) {
  registry.add<BatchAugment, Mixup>("mmpretrain.Mixup");
  registry.add<BatchAugment, CutMix>("mmpretrain.CutMix");
}

}  // namespace keel
