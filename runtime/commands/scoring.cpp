#include "runtime/commands/scoring.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/engine/metric.h"
#include "runtime/engine/saved_predictions.h"
#include "runtime/session/metrics_file.h"
#include "runtime/session/settings.h"
#include "runtime/session/work_folder.h"

namespace keel {
namespace {

// The dataset narrows the images and classes as it does in `trainer test`. If it cannot be built
// and would narrow nothing, metrics that have their own `ann_file` do without it.
std::unique_ptr<Dataset> open_dataset(const Options& loader, const std::vector<Options>& metrics,
                                      const Host& host) {
  if (!loader.has("dataset")) return nullptr;
  try {
    return host.registry.build<Dataset>(loader.section("dataset"), {host.registry, host.log});
  } catch (const InputError& error) {
    const auto has_file = [](const Options& metric) { return metric.has("ann_file"); };
    const Options dataset = loader.section("dataset");
    if (!std::ranges::all_of(metrics, has_file) || dataset.has("indices") ||
        dataset.section("metainfo").has("classes")) {
      throw;
    }
    host.log.warn("Every image and class of ann_file is scored, since {} cannot be used\n{}",
                  loader.path("dataset"), error.what());
    return nullptr;
  }
}

Scalars score_saved(const SavedPredictions& saved, const Dataset& dataset, Metric& metric,
                    const Host& host) {
  metric.clear();
  saved.for_each(dataset, [&](const SavedPrediction& line) { metric.process_saved(line); });
  return metric.compute(host.group);
}

}  // namespace

Scalars score_predictions(const Node& config, const fs::path& predictions, const Host& host) {
  const Options options(config);
  const WorkFolder folder(open_config(options, host.log));
  if (!fs::exists(predictions)) throw InputError("{}: no such file", predictions.string());
  const std::string name = options.has("test_evaluator") ? "test" : "val";
  const std::vector<Options> sections = options.one_or_many_sections(name + "_evaluator");
  if (sections.empty()) options.fail_missing("test_evaluator");
  if (name == "val") host.log.info("The config has no test_evaluator: using val_evaluator");

  const auto dataset = open_dataset(options.section(name + "_dataloader"), sections, host);
  const Classes classes = dataset ? dataset->classes() : Classes{};
  std::optional<SavedPredictions> saved;
  if (const auto file = SavedPredictions::file_at(predictions)) {
    if (!dataset)
      throw InputError(
          "{}: can only be scored against a dataset, and the config has none that can be read",
          file->string());
    if (const double lowest = saved.emplace(*file).lowest_score().value_or(0); lowest > 0.1) {
      host.log.warn(
          "{} has no score below {:.2f}\n`trainer test` counts the faint detections too, and so "
          "does a prediction with --min-score 0.",
          file->string(), lowest);
    }
  }
  Scalars scores;
  for (const Options& section : sections) {
    const auto metric =
        host.registry.build<Metric>(section, {classes, host.log, dataset.get(), &host.registry});
    for (const auto& [key, value] :
         saved ? score_saved(*saved, *dataset, *metric, host) : metric->score_file(predictions)) {
      if (scores.contains(key)) {
        section.fail({}, fmt::format("also reports '{}'\nGive it a `prefix`.", key));
      }
      scores[key] = value;
    }
  }
  host.log.info("Test  {}", format_scalars(scores));

  folder.prepare();
  MetricsFile(folder.metrics(), host.log).append("test", 0, 0, scores);
  host.log.info("The scores are in {}", folder.metrics().string());
  return scores;
}

}  // namespace keel
