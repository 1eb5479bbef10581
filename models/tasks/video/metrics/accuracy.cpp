#include <ATen/ATen.h>

#include "models/clips/clip.h"
#include "models/tasks/video/networks/action_head.h"
#include "models/tasks/video/parts.h"
#include "runtime/core/text.h"
#include "runtime/engine/metric.h"
#include "runtime/engine/saved_predictions.h"

namespace keel::video {
namespace {

class ActionAccuracy final : public Metric {
 public:
  ActionAccuracy(const Options& options, const Context& context)
      : prefix_(read_metric_prefix(options, "acc")),
        counts_(at::zeros({kRows, context.classes.count}, at::kDouble)) {
    options.inapplicable({"collect_device"});
    const std::vector<std::string> known{"top_k_accuracy", "mean_class_accuracy"};
    const auto ranks = options.section("metric_options")
                           .section(known[0])
                           .one_or_many<std::int64_t>("topk", {1, 5}, kCount);
    for (const std::string& name : options.one_or_many("metric_list", known)) {
      if (name == known[0]) ranks_ = ranks;
      if (name == known[1]) by_class_ = true;
      if (std::ranges::count(known, name) > 0) continue;
      options.fail("metric_list", fmt::format("cannot have '{}'\n{}", name, suggest(name, known)));
    }
  }

  std::vector<std::string> names() const override { return scores(counts_).names(); }
  void clear() override { counts_.zero_(); }

  void process(const Batch& batch, const Fields& predictions) override {
    const at::Tensor& all = predictions.at(kScores);
    auto counts = counts_.accessor<double, 2>();
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      const std::int64_t label = clips::clip_of(batch.records[i]).labels.at(0);
      const auto rank =
          rank_of_labels(all.narrow(0, i, 1), at::tensor({label})).item<std::int64_t>();
      if (rank < counts.size(1)) ++counts[kByRank][rank];
      ++counts[kAnnotated][label];
      ++counts[kPredicted][all[i].argmax().item<std::int64_t>()];
      if (rank == 0) ++counts[kRight][label];
    }
  }

  void process_saved(const SavedPrediction& saved) override {
    for (const std::int64_t k : ranks_) saved.require_ranks(k, counts_.size(1));
    process(saved.batch(), {{kScores, saved.ranking(counts_.size(1))}});
  }

  Scalars compute(ProcessGroup& group) override {
    const at::Tensor total = counts_.clone();
    group.sum(total);
    return scores(total);
  }

 private:
  enum Row : std::uint8_t { kByRank, kAnnotated, kPredicted, kRight, kRows };

  Scalars scores(const at::Tensor& counts) const {
    Scalars values;
    for (const std::int64_t k : ranks_) {
      values[fmt::format("{}top{}", prefix_, k)] =
          (counts[kByRank].slice(0, 0, k).sum() / counts[kAnnotated].sum()).item<double>();
    }
    if (!by_class_) return values;
    // As upstream, a class that was only predicted counts too, with an accuracy of 0.
    const at::Tensor seen = (counts[kAnnotated] + counts[kPredicted] > 0).sum();
    values[prefix_ + "mean1"] =
        ((counts[kRight] / counts[kAnnotated].clamp_min(1)).sum() / seen).item<double>();
    return values;
  }

  std::string prefix_;
  std::vector<std::int64_t> ranks_;
  bool by_class_ = false;
  at::Tensor counts_;
};

}  // namespace

void register_metric(Registry& registry) {
  registry.add<Metric, ActionAccuracy>("mmaction.AccMetric");
}

}  // namespace keel::video
