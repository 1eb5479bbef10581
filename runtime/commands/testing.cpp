#include "runtime/commands/testing.h"

#include <algorithm>

#include <unistd.h>

#include "runtime/core/text.h"
#include "runtime/engine/evaluator.h"
#include "runtime/engine/requirements.h"
#include "runtime/engine/training.h"
#include "runtime/session/agreement.h"
#include "runtime/session/settings.h"
#include "runtime/session/work_folder.h"
#include "runtime/weights/hub.h"
#include "runtime/weights/stored_classes.h"
#include "runtime/weights/weights_file.h"

namespace keel {
namespace {

// What a checkpoint says about its weights. A bare file of them says nothing.
struct Provenance {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  std::optional<DataInfo> data{};
  /// The checkpoint's folder, or the file or URL.
  fs::path path{};
};

Provenance provenance_of(const fs::path& weights) {
  if (!fs::is_directory(weights) && !is_checkpoint_file(weights)) return {.path = weights};
  const fs::path folder = locate_checkpoint(weights);
  const Json manifest = read_manifest(folder);
  return {manifest.at("step"), manifest.at("epoch"),
          DataInfo::from_json(manifest.at("parts").at(Checkpoint::kModel).at("values")),
          fs::is_symlink(folder) ? fs::canonical(folder) : folder};
}

// A folder that holds a run gets only the scores of that run's own weights.
fs::path choose_folder(const Options& config, const fs::path& work_dir, const fs::path& weights) {
  if (!WorkFolder(work_dir).holds_a_run() || is_within(weights, work_dir)) return work_dir;
  if (config.take("work_dir")->origin.is_override()) {
    throw InputError(
        "{}: this work folder holds a run, and {} is not in it\nChoose another --work-dir, so that "
        "these scores are not taken for that run's.",
        work_dir.string(), weights.string());
  }
  const fs::path checkpoints = fs::weakly_canonical(weights).parent_path();
  if (checkpoints.filename() == "checkpoints" && fs::is_directory(weights) &&
      ::access(checkpoints.parent_path().c_str(), W_OK) == 0) {
    return checkpoints.parent_path();
  }
  fs::path beside = (work_dir / "").parent_path();
  do {
    beside += "_test";
  } while (WorkFolder(beside).holds_a_run());
  return beside;
}

// Opens the data with its classes numbered as in the weights, including classes that it has no
// sample of.
DataSource open_data(const Options& loader, const Provenance& saved, Weights& weights,
                     const WeightSource& source, const Host& host) {
  const auto open = [&](const std::vector<std::string>& class_names) {
    return DataSource(loader, {host.registry, host.log, class_names}, DataSource::Use::evaluation,
                      host.cpus());
  };
  if (saved.data) return open(saved.data->classes.names);
  DataSource data = open({});
  const Classes own = data.dataset->classes();
  weights.class_names = settle_stored_classes(weights, own, source, Match::all);
  weights.has_true_order = true;
  for (std::size_t i = 0; const std::int64_t place : find_classes(own.names, weights.class_names)) {
    if (place != kAbsentClass)
      weights.class_names[place] = own.names[i];  // In the data's spelling.
    ++i;
  }
  if (weights.class_names == own.names || !share_a_class(own.names, weights.class_names))
    return data;
  return open(weights.class_names);
}

}  // namespace

std::optional<Scalars> test_weights(const Node& config, const fs::path& weights, const Host& host) {
  const Options options(config);
  const Settings settings(options, host);
  require_same_config(config, host.group);
  const Process::Claim claim = settings.claim_process(host);
  if (!is_remote(weights.string()) && !fs::exists(weights)) {
    throw InputError("{}: no such checkpoint", weights.string());
  }
  const Provenance saved = provenance_of(weights);

  const std::string name = options.has("test_dataloader") ? "test" : "val";
  if (!options.has(name + "_dataloader")) options.fail_missing("test_dataloader");
  require_testing_components(config, name, host.registry);
  if (name == "val") host.log.info("The config has no test_dataloader: using val_dataloader");
  const fs::path work_dir = choose_folder(options, settings.work_dir, saved.path);

  const WeightSource origin{.path = weights, .where = "--checkpoint"};
  Weights file = read_source(origin, host.log);
  DataSource source = open_data(options.section(name + "_dataloader"), saved, file, origin, host);
  const Classes tested = source.dataset->classes();
  const DataInfo data = saved.data ? *saved.data : describe_data(*source.dataset);
  const auto model = build_model(options, host.registry, data, settings.compute);
  if (tested.names != file.class_names) require_class_count(*model, tested, options);
  Evaluator evaluator(options, name, std::move(source), host, *model, settings.compute);

  const Timeline timeline;
  HookList hooks(options, host.registry,
                 {timeline, std::nullopt, options.section("log_processor")});
  // The unread keys are about training.
  for (const std::string& key : options.unread_keys()) options.take(key);
  const Options wrapper = options.section("optim_wrapper");
  for (const std::string& key : wrapper.unread_keys()) wrapper.take(key);
  finish_config(options, host.log);
  check_dataset(model.get(), name + "_dataloader", evaluator.dataset(), host);
  load_weights(model->weights(), file, origin, {Match::all, host.log, fitting_of(*model, data)});
  file = {};
  require_same_weights(model->weights(), 0, host.group);

  const WorkFolder folder(work_dir);
  if (host.group.is_leader()) {
    folder.prepare();
    host.log.copy_to_file(folder.path() / "test.log");
  }
  MetricsFile metrics(host.group.is_leader() ? folder.metrics() : fs::path(), host.log);
  Run run{host.log, metrics,       *model,   data,       host.group,
          folder,   host.progress, timeline, saved.step, saved.epoch};
  run.tested_weights = saved.path.string();
  host.log.info("Testing {}; the results go to {}", run.tested_weights, work_dir.string());
  hooks.call(&Hook::before_run, run);
  auto scores = evaluator.run(Phase::test, run, hooks);
  hooks.call(&Hook::after_run, run);
  return scores;
}

}  // namespace keel
