#include "runtime/commands/inference.h"

#include "runtime/checkpoint/store.h"
#include "runtime/commands/stored_model.h"
#include "runtime/config/missing_components.h"
#include "runtime/config/writer.h"
#include "runtime/device/preflight.h"
#include "runtime/session/thresholds.h"

namespace keel {
namespace {

bool concerns_inference(std::string_view path) {
  const std::string_view section = path.substr(0, path.find('.'));
  return section == "model" || section == "data_preprocessor" || section == "test_dataloader" ||
         section == "val_dataloader" || path == "runtime.device" || path == "runtime.precision" ||
         path == "runtime.tuned";
}

}  // namespace

Inference::Inference(const fs::path& checkpoint, const std::vector<Override>& overrides,
                     const Registry& registry, Log& log) {
  for (const auto& [path, value] : overrides) {
    if (concerns_inference(path)) continue;
    throw InputError(
        "{}: {} has no effect on a prediction\nThat depends on model, the pipeline of "
        "test_dataloader or val_dataloader, and runtime's device, precision and tuned.",
        value.origin.text(), path);
  }
  require_own_config(checkpoint);
  const fs::path& folder = source_ = choose_checkpoint(checkpoint, log);
  const Checkpoint saved = read_checkpoint(folder, Checkpoint::kModel);
  const State& weights = saved.part(Checkpoint::kModel);
  data_ = DataInfo::from_json(weights.values);
  config_ = portable_config(saved, folder);
  apply_overrides(config_, overrides);
  const Options options = open(registry, log);
  model_ = build_model(options, registry, data_, compute_);
  blame(folder.string(), [&] { restore_tensors(model_->weights(), weights.tensors); });
  prepare_inputs(options, registry, log);
}

Inference::Inference(Node config, const std::string& weights, const Registry& registry, Log& log)
    : source_(weights), config_(std::move(config)) {
  const Options options = open(registry, log);
  const WeightSource source{.path = weights, .where = "--checkpoint"};
  StoredModel stored(options, read_source(source, log), source, registry, compute_, log);
  data_ = std::move(stored.data);
  model_ = std::move(stored.model);
  prepare_inputs(options, registry, log);
}

Options Inference::open(const Registry& registry, Log& log) {
  require_components(config_, {{"model", Model::kKind}}, registry);
  Options options(config_);
  options.set_scope(options.get_or<std::string>("default_scope", ""));
  compute_ = choose_compute(options, 0, log);
  // A run on a GPU may have named a half precision that this processor is slow in.
  if (compute_.device.is_cpu() && compute_.mixed()) compute_.dtype = fastest_precision(c10::kCPU);
  warm_up(compute_.device);
  return options;
}

void Inference::prepare_inputs(const Options& config, const Registry& registry, Log& log) {
  model_->eval();
  task_ = model_->task(data_);
  const std::string_view loader = evaluated_loader_key(config);
  if (loader == "train_dataloader") {
    log.info(
        "The run had no validation, so inputs go through its training pipeline, without the "
        "augmentations. val_dataloader.dataset.pipeline sets another.");
  }
  const Options dataset =
      dataset_with_pipeline(config.section(loader).section("dataset"), registry);
  std::vector<Options> steps = dataset.sections("pipeline");
  remove_steps(steps, task_->augmentations());
  steps = task_->prepare(dataset, std::move(steps));
  pipeline_.emplace(steps, registry);
  for (const Options& step : steps) {
    if (unscoped(step.get<std::string>("type")).starts_with("Pack")) continue;
    Json& own = steps_.emplace_back();
    for (const std::string& key : step.keys()) {
      if (const Node* value = step.take(key); value && key != "_scope_") own[key] = as_json(*value);
    }
  }
}

std::vector<double> Inference::thresholds(const std::string& choice, double fallback) const {
  if (choice.empty()) return {};
  if (!task_->takes_thresholds()) {
    throw InputError(
        "thresholds are for classifiers and detectors of images, and this model is neither");
  }
  return read_thresholds(choice, source_, task_->class_names(model_->class_count()), fallback);
}

void Inference::prepare(Sample& sample) const {
  blame(sample.name, [&] { pipeline_->apply(sample, RandomKey::middle()); });
}

std::vector<Fields> Inference::predict(std::span<const Sample> samples) const {
  const at::NoGradGuard no_grad;
  const Fields all = blame(samples.front().name, [&] {
    const Fields batch = model_->collate(samples);
    ProcessGroup alone;
    const std::scoped_lock lock(forward_);
    return fixed_.serve(
        [&] { return forward_predict(*model_, batch, {compute_, RandomKey(), 0, &alone}).fields; });
  });
  std::vector<Fields> rows(samples.size());
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = row_of(all, i);
  return rows;
}

}  // namespace keel
