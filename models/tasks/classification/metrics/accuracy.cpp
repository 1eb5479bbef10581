#include <algorithm>

#include "models/tasks/classification/parts.h"
#include "runtime/engine/metric.h"
#include "runtime/engine/saved_predictions.h"

namespace keel::classification {
namespace {

// The percentage of samples whose class is among the k best, with a score above a threshold.
class Accuracy final : public Metric {
 public:
  Accuracy(const Options& options, const Context& context) : classes_(context.classes.count) {
    const std::string prefix = read_metric_prefix(options, "accuracy");
    const double none = options.is_set_to_null("thrs") ? -1 : 0;
    const auto thresholds = options.one_or_many<double>("thrs", {none}, kFraction);
    for (const std::int64_t k : options.one_or_many<std::int64_t>("topk", {1}, kCount)) {
      if (k > context.classes.count) {
        options.fail("topk", fmt::format("asks for the top {} of only {} classes", k,
                                         context.classes.count));
      }
      for (const double threshold : thresholds) {
        std::string name = fmt::format("{}top{}", prefix, k);
        if (thresholds.size() > 1) name += fmt::format("_thr-{:.2f}", threshold);
        rules_[name] = {k, threshold};
      }
    }
    if (rules_.empty()) options.fail({}, "has an empty `topk` or `thrs`");
    options.inapplicable({"collect_device"});
  }

  std::vector<std::string> names() const override { return rules_.names(); }

  void clear() override { counts_ = at::zeros({std::ssize(rules_) + 1}, at::kLong); }

  void process(const Batch& batch, const Fields& predictions) override {
    const at::Tensor labels = batch.fields.at(kLabel).unsqueeze(1);
    auto* count = counts_.data_ptr<std::int64_t>();
    *count += batch.size();
    for (const auto& [name, rule] : rules_) {
      const auto [scores, classes] = predictions.at(kScores).topk(rule.k);
      *++count += (classes.eq(labels) & scores.gt(rule.threshold)).sum().item<std::int64_t>();
    }
  }

  void process_saved(const SavedPrediction& saved) override {
    for (const auto& [name, rule] : rules_) saved.require_ranks(rule.k, classes_);
    Batch batch = saved.batch();
    batch.fields[kLabel] = at::tensor(saved.dataset->categories(saved.index));
    process(batch, {{kScores, saved.ranking(classes_)}});
  }

  Scalars compute(ProcessGroup& group) override {
    group.sum(counts_);
    const auto* count = counts_.const_data_ptr<std::int64_t>();
    const auto total = static_cast<double>(*count);
    Scalars scores;
    for (const auto& [name, rule] : rules_) {
      scores[name] = 100 * static_cast<double>(*++count) / total;
    }
    return scores;
  }

 private:
  struct Rule {
    std::int64_t k;
    double threshold;
  };

  std::int64_t classes_;
  Named<Rule> rules_;
  at::Tensor counts_;  // The samples, then the hits under each rule.
};

}  // namespace

void register_accuracy(Registry& registry) {
  registry.add<Metric, Accuracy>("mmpretrain.Accuracy");
}

}  // namespace keel::classification
