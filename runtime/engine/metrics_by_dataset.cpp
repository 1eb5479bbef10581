#include "runtime/engine/metrics_by_dataset.h"

#include <ATen/ATen.h>

#include "runtime/engine/metric.h"
#include "runtime/engine/saved_predictions.h"

namespace keel {
namespace {

class MetricsByDataset final : public Metric {
 public:
  MetricsByDataset(const Options& options, const Context& context) {
    if (!context.dataset) options.fail({}, "needs the dataset that it scores");
    const std::vector<const Dataset*> datasets = context.dataset->parts();
    const auto prefixes = options.one_or_many<std::string>("dataset_prefixes");
    if (prefixes.size() != datasets.size()) {
      options.fail("dataset_prefixes", fmt::format("must name each of the {} datasets, and has {}",
                                                   datasets.size(), prefixes.size()));
    }
    const std::vector<Options> metrics = options.one_or_many_sections("metrics");
    if (metrics.empty()) options.fail_missing("metrics");
    if (const auto prefix = options.find<std::string>("mean_prefix")) mean_prefix_ = *prefix + "/";
    dataset_count_ = static_cast<double>(datasets.size());
    std::int64_t begin = 0;
    for (std::size_t i = 0; const Dataset* dataset : datasets) {
      const Context own{context.classes, context.log, dataset, context.registry};
      for (const Options& metric : metrics) {
        parts_.push_back({prefixes[i] + "/", begin, begin + dataset->size(),
                          context.registry->build<Metric>(metric, own)});
      }
      begin += dataset->size();
      ++i;
    }
  }

  std::vector<std::string> names() const override {
    const auto zeros = [](const Metric& metric) {
      Scalars scores;
      for (const std::string& name : metric.names()) scores[name] = 0;
      return scores;
    };
    return collect(zeros).names();
  }

  void clear() override {
    for (const Part& part : parts_) part.metric->clear();
  }

  void process(const Batch& batch, const Fields& predictions) override {
    for (const Part& part : parts_) {
      Batch own;
      std::vector<std::int64_t> rows;
      for (std::int64_t i = 0; i < batch.size(); ++i) {
        if (batch.indices[i] < part.begin || batch.indices[i] >= part.end) continue;
        rows.push_back(i);
        own.names.push_back(batch.names[i]);
        own.records.push_back(batch.records[i]);
        own.indices.push_back(batch.indices[i] - part.begin);
      }
      if (rows.empty()) continue;
      own.fields = select(batch.fields, rows, batch.size());
      part.metric->process(own, select(predictions, rows, batch.size()));
    }
  }

  void process_saved(const SavedPrediction& saved) override {
    for (const Part& part : parts_) {
      if (saved.index >= part.begin && saved.index < part.end) part.metric->process_saved(saved);
    }
  }

  Scalars compute(ProcessGroup& group) override {
    return collect([&](Metric& metric) { return metric.compute(group); });
  }

  Scalars score_file(const fs::path& predictions) override {
    return collect([&](Metric& metric) { return metric.score_file(predictions); });
  }

  std::vector<Table> take_tables() override {
    std::vector<Table> all;
    for (const Part& part : parts_) {
      for (const auto& [title, rows] : part.metric->take_tables()) {
        all.push_back({part.prefix + title, rows});
      }
    }
    return all;
  }

 private:
  struct Part {
    std::string prefix;
    std::int64_t begin;
    std::int64_t end;
    std::unique_ptr<Metric> metric;
  };

  static Fields select(Fields fields, const std::vector<std::int64_t>& rows, std::int64_t count) {
    if (std::ssize(rows) == count) return fields;
    for (auto& [name, field] : fields) {
      if (field.dim() > 0 && field.size(0) == count) {
        field = field.index_select(0, at::tensor(rows));
      }
    }
    return fields;
  }

  Scalars collect(const std::function<Scalars(Metric&)>& score) const {
    Scalars all;
    Scalars sums;
    for (const Part& part : parts_) {
      for (const auto& [name, value] : score(*part.metric)) {
        all[part.prefix + name] = value;
        if (mean_prefix_) sums[*mean_prefix_ + name] += value;
      }
    }
    for (const auto& [name, sum] : sums) all[name] = sum / dataset_count_;
    return all;
  }

  std::vector<Part> parts_;
  std::optional<std::string> mean_prefix_;
  double dataset_count_;
};

}  // namespace

void register_metrics_by_dataset(Registry& registry) {
  registry.add<Metric, MetricsByDataset>("MultiDatasetsEvaluator");
}

}  // namespace keel
