#include "runtime/engine/testing.h"

#include <algorithm>

#include "runtime/checkpoint/hub.h"
#include "runtime/checkpoint/weights_file.h"
#include "runtime/core/text.h"
#include "runtime/engine/agreement.h"
#include "runtime/engine/checking.h"
#include "runtime/engine/evaluator.h"
#include "runtime/engine/requirements.h"
#include "runtime/engine/settings.h"
#include "runtime/engine/work_folder.h"

namespace keel {
namespace {

// What a checkpoint says about its weights. A bare file of them says nothing.
struct Provenance {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  std::optional<DataInfo> data{};
};

Provenance provenance_of(const fs::path& weights) {
  if (!fs::is_directory(weights) && !is_checkpoint_file(weights)) return {};
  const Json manifest = read_manifest(locate_checkpoint(weights));
  return {manifest.at("step"), manifest.at("epoch"),
          DataInfo::from_json(manifest.at("parts").at(Checkpoint::kModel).at("values"))};
}

// Other names may mean the same classes. The same names in another order cannot.
void compare_classes(const std::vector<std::string>& trained, const Classes& tested, Log& log) {
  if (trained == tested.names || !std::ranges::is_permutation(trained, tested.names)) return;
  log.warn(
      "the weights list their classes in another order than the data numbers them\nThe weights: "
      "{}\nThe data: {}\nIf they were trained in that order, the scores will be wrong: list the "
      "classes so in the config, and give a CocoDataset `class_order: config`.",
      abridged(trained), abridged(tested.names));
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
  DataSource source(options.section(name + "_dataloader"),
                    {host.registry, host.log,
                     saved.data ? saved.data->classes.names : std::vector<std::string>{}},
                    DataSource::Use::evaluation, host.cpus());
  const DataInfo data = saved.data ? *saved.data : describe_data(*source.dataset);
  const auto model = build_model(options, host.registry, data, settings.compute);
  Evaluator evaluator(options, name, std::move(source), host, *model, settings.compute);

  const Timeline timeline;
  HookList hooks(options, host.registry,
                 {timeline, std::nullopt, options.section("log_processor")});
  // The rest is about training.
  for (const std::string& key : options.unread_keys()) options.take(key);
  const Options wrapper = options.section("optim_wrapper");
  for (const std::string& key : wrapper.unread_keys()) wrapper.take(key);
  finish_config(options, host.log);
  check_annotations(*model, name + "_dataloader", evaluator.dataset(), host);

  const std::vector<std::string> trained_classes = load_weights(
      model->weights(), {.path = weights, .where = "--checkpoint"}, Match::all, host.log);
  compare_classes(trained_classes, data.classes, host.log);
  require_same_weights(model->weights(), 0, host.group);

  const WorkFolder folder(settings.work_dir);
  if (host.group.is_leader()) {
    folder.prepare();
    host.log.copy_to_file(folder.path() / "test.log");
  }
  MetricsFile metrics(host.group.is_leader() ? folder.metrics() : fs::path(), host.log);
  Run run{host.log, metrics,       *model,   data,       host.group,
          folder,   host.progress, timeline, saved.step, saved.epoch};
  hooks.call(&Hook::before_run, run);
  auto scores = evaluator.run(Phase::test, run, hooks);
  hooks.call(&Hook::after_run, run);
  return scores;
}

}  // namespace keel
