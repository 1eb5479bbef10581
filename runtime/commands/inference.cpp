#include "runtime/commands/inference.h"

#include "runtime/checkpoint/store.h"
#include "runtime/commands/stored_model.h"
#include "runtime/config/json_reader.h"
#include "runtime/config/load.h"
#include "runtime/config/missing_components.h"
#include "runtime/device/preflight.h"
#include "runtime/weights/hub.h"

namespace keel {
namespace {

// The saved config, without the settings that tied it to the machine that it was trained on.
Node portable_config(const Checkpoint& checkpoint, const std::string& source) {
  Node config = parse_resolved_config(checkpoint.config, source);
  const Origin origin(source);
  std::vector<Override> changes{{"runtime.device", {{}, origin}}};
  const Json inlined = checkpoint.part(Checkpoint::kModel).values.value("inlined", Json::object());
  for (const auto& [path, value] : inlined.items()) {
    changes.push_back({path, parse_json_config(json_text(value), origin)});
  }
  apply_overrides(config, changes);
  return config;
}

void require_own_config(const fs::path& checkpoint) {
  const bool is_bare =
      fs::is_regular_file(checkpoint) && !fs::exists(checkpoint.parent_path() / "manifest.json");
  if (!is_bare && !is_remote(checkpoint.string())) return;
  throw InputError(
      "{}: not a checkpoint of Keel's, which would have its config\nFor a file of weights, name "
      "the model's config with --config.",
      checkpoint.string());
}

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
  const fs::path folder = choose_checkpoint(checkpoint, log);
  const Checkpoint saved = read_checkpoint(folder, Checkpoint::kModel);
  const State& weights = saved.part(Checkpoint::kModel);
  data_ = DataInfo::from_json(weights.values);
  config_ = portable_config(saved, (folder / "config.yaml").string());
  apply_overrides(config_, overrides);
  const Options options = open(registry, log);
  model_ = build_model(options, registry, data_, compute_);
  blame(folder.string(), [&] { restore_tensors(model_->weights(), weights.tensors); });
  prepare_inputs(options, registry, log);
}

Inference::Inference(Node config, const std::string& weights, const Registry& registry, Log& log)
    : config_(std::move(config)) {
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
  pipeline_.emplace(task_->prepare(dataset, std::move(steps)), registry);
}

Fields Inference::predict(Sample& sample) const {
  const at::NoGradGuard no_grad;
  return blame(sample.name, [&] {
    pipeline_->apply(sample, RandomKey::middle());
    const Fields batch = model_->collate({&sample, 1});
    ProcessGroup alone;
    const std::scoped_lock lock(forward_);
    return row_of(forward_predict(*model_, batch, {compute_, RandomKey(), 0, &alone}).fields, 0);
  });
}

}  // namespace keel
