#include "models/tasks/text_detection/networks/db_loss.h"

#include <ATen/ATen.h>

#include "models/ops/loss/largest.h"
#include "runtime/config/yaml_reader.h"

namespace keel::text_detection {
namespace {

constexpr double kSteepness = 50;

double read_epsilon(const Options& options) { return options.get_or("eps", 1e-6, kPositive); }

// Binary cross-entropy over every text pixel and the hardest background pixels.
class BalancedEntropy final : public MapLoss {
 public:
  explicit BalancedEntropy(const Options& options)
      : ratio_(options.get_or("negative_ratio", 3.0, {0, 1e6})),
        without_text_(options.get_or<std::int64_t>("fallback_negative_num", 0, kCountOrZero)),
        epsilon_(read_epsilon(options)) {
    options.supports_only("reduction", "none");
  }

  at::Tensor operator()(const at::Tensor& found, const at::Tensor& wanted,
                        const at::Tensor& known) const override {
    const at::Tensor losses =
        at::binary_cross_entropy_with_logits(found, wanted, {}, {}, at::Reduction::None);
    const at::Tensor positive = known & (wanted > 0.5);
    const at::Tensor negative = known & ~positive;
    const at::Tensor positives = positive.sum();
    const at::Tensor negatives = (positives.to(at::kDouble) * ratio_)
                                     .to(at::kLong)
                                     .masked_fill(positives == 0, without_text_)
                                     .minimum(negative.sum());
    const at::Tensor hardest = mark_largest(at::where(negative, losses, -1), negatives);
    return (losses * (hardest + positive)).sum() /
           ((positives + negatives).to(found.dtype()) + epsilon_);
  }

 private:
  double ratio_;
  std::int64_t without_text_;
  double epsilon_;
};

class MaskedSmoothL1 final : public MapLoss {
 public:
  explicit MaskedSmoothL1(const Options& options)
      : epsilon_(read_epsilon(options)), beta_(options.get_or("beta", 1.0, kNonNegative)) {}

  at::Tensor operator()(const at::Tensor& found, const at::Tensor& wanted,
                        const at::Tensor& known) const override {
    const at::Tensor losses =
        at::smooth_l1_loss(found, wanted, at::Reduction::None, beta_ == 0 ? epsilon_ : beta_);
    return (losses * known).sum() / (known.sum(found.scalar_type()) + epsilon_);
  }

 private:
  double epsilon_;
  double beta_;
};

class MaskedDice final : public MapLoss {
 public:
  explicit MaskedDice(const Options& options)
      : epsilon_(read_epsilon(options)), takes_logits_(options.get_or("use_sigmoid", false)) {}

  at::Tensor operator()(const at::Tensor& found, const at::Tensor& wanted,
                        const at::Tensor& known) const override {
    const at::Tensor ours = (takes_logits_ ? found.sigmoid() : found) * known;
    const at::Tensor theirs = wanted * known;
    return 1 - 2 * (ours * theirs).sum() / (ours.sum() + theirs.sum() + epsilon_);
  }

 private:
  double epsilon_;
  bool takes_logits_;
};

std::unique_ptr<MapLoss> build_loss(const Options& options, std::string_view key,
                                    const std::string& fallback, const Registry& registry) {
  if (options.has(key)) return registry.build<MapLoss>(options.section(key), {});
  const Node standard = parse_yaml_config(fallback, {});
  return registry.build<MapLoss>(Options(standard), {});
}

}  // namespace

DbLoss::DbLoss(const Options& options, const Registry& registry)
    : targets_(options),
      core_loss_(build_loss(options, "loss_prob", "type: mmocr.MaskedBalancedBCEWithLogitsLoss",
                            registry)),
      threshold_loss_(
          build_loss(options, "loss_thr", "{type: mmocr.MaskedSmoothL1Loss, beta: 0}", registry)),
      binary_loss_(build_loss(options, "loss_db", "type: mmocr.MaskedDiceLoss", registry)),
      core_weight_(options.get_or("weight_prob", 5.0, kNonNegative)),
      threshold_weight_(options.get_or("weight_thr", 10.0, kNonNegative)) {}

Fields DbLoss::operator()(const at::Tensor& cores, const at::Tensor& thresholds,
                          const Fields& batch) const {
  const at::Tensor wanted = batch.at(kCores).to(cores.dtype());
  const at::Tensor& known = batch.at(kCoresKnown);
  const at::Tensor levels = thresholds.sigmoid();
  const at::Tensor binary = (kSteepness * (cores.sigmoid() - levels)).sigmoid();
  return {{"loss_prob", core_weight_ * (*core_loss_)(cores, wanted, known)},
          {"loss_thr",
           threshold_weight_ * (*threshold_loss_)(levels, batch.at(kThresholds).to(cores.dtype()),
                                                  batch.at(kThresholdsKnown))},
          {"loss_db", (*binary_loss_)(binary, wanted, known)}};
}

void register_losses(Registry& registry) {
  registry.add<MapLoss, BalancedEntropy>("mmocr.MaskedBalancedBCEWithLogitsLoss");
  registry.add<MapLoss, MaskedSmoothL1>("mmocr.MaskedSmoothL1Loss");
  registry.add<MapLoss, MaskedDice>("mmocr.MaskedDiceLoss");
  registry.add<DbLoss, DbLoss>("mmocr.DBModuleLoss");
}

}  // namespace keel::text_detection
