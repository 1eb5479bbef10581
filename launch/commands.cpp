#include "launch/commands.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/commands/checking.h"
#include "runtime/commands/comparing.h"
#include "runtime/commands/replay.h"
#include "runtime/commands/scoring.h"
#include "runtime/commands/stored_model.h"
#include "runtime/commands/testing.h"
#include "runtime/config/load.h"
#include "runtime/config/sections.h"
#include "runtime/config/writer.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

int status_after(int signal) { return signal == 0 ? 0 : 128 + signal; }

// As upstream's `--tta` does, this gives the test data the config's `tta_pipeline`.
void augment_test(Node& config, const Node& whole) {
  const Node* pipeline = whole.child("tta_pipeline");
  if (!pipeline) Options(whole).fail("tta_pipeline", "is missing, and --tta needs it");
  const char* loader = Options(config).has("test_dataloader") ? "test" : "val";
  apply_overrides(config, {{fmt::format("{}_dataloader.dataset.pipeline", loader), *pipeline}});
}

// The config that a checkpoint holds, in the work folder that the run is in now.
LoadedConfig config_of_run(const fs::path& run, const std::vector<Override>& overrides) {
  require_own_config(run);
  for (const auto& [path, value] : overrides) {
    if (is_section(path.substr(0, path.find('.')))) continue;
    throw InputError(
        "{}: a run's own config has no variables, so {} would change nothing\nName the config with "
        "--config, or set a key such as val_dataloader.dataset.data_root.",
        value.origin.text(), path);
  }
  const fs::path checkpoint = locate_checkpoint(run);
  const fs::path store = fs::absolute(checkpoint).lexically_normal().parent_path();
  Node config = portable_config(read_checkpoint(checkpoint, Checkpoint::kModel), checkpoint);
  if (store.filename() == "checkpoints") {
    apply_overrides(config,
                    {{"work_dir", {fs::proximate(store.parent_path()).string(), config.origin}}});
  }
  apply_overrides(config, overrides);
  return {std::move(config), {}};
}

// The config with what the command line adds to it after variables are expanded.
Node load_for_run(const Arguments& arguments) {
  const LoadedConfig loaded = arguments.config.empty()
                                  ? config_of_run(arguments.subject, arguments.overrides)
                                  : load_config_file(arguments.config, arguments.overrides);
  Node config = loaded.settings();
  if (arguments.augments_test) augment_test(config, loaded.tree);
  const auto text_at = [&](std::string_view path) {
    const Node* node = config.find(path);
    return node ? to_inline_yaml(*node) : "null";
  };
  give_usual_work_dir(config, arguments.config);
  // A config that already names a half precision keeps it.
  const std::string precision = text_at("runtime.precision");
  const bool named = precision == "bf16" || precision == "fp16" ||
                     (precision == "null" && text_at("optim_wrapper.dtype") != "null");
  if (arguments.amp && !named) {
    apply_overrides(config, {{"runtime.precision", {std::string("auto"), Origin("--amp")}}});
  }
  return config;
}

// This command only shows the config, so what would stop a run is a warning here.
void print_config(const Arguments& arguments) {
  const LoadedConfig config = load_config_file(arguments.config, arguments.overrides);
  fmt::print("{}", to_yaml(config.tree));
  for (const std::string& message : config.idle_variables) {
    fmt::print(stderr, "warning: {}\n", printable_message(message));
  }
}

void list_components(const Registry& registry, const std::string& wanted) {
  std::map<std::string, std::set<std::string>> by_kind;
  for (const Registry::Entry& entry : registry.entries()) {
    by_kind[entry.kind].insert(entry.qualified_name());
  }
  const auto matches = [&](const auto& kind) {
    const std::string word = lower_case(wanted);
    return kind.first.ends_with(word) || (kind.first + "s").ends_with(word);
  };
  if (std::ranges::none_of(by_kind, matches)) {
    const auto kinds = by_kind | std::views::keys;
    throw InputError("there is no kind of component named '{}'\n{}", wanted,
                     suggest(wanted, {kinds.begin(), kinds.end()}));
  }
  for (const auto& [kind, names] : by_kind | std::views::filter(matches)) {
    fmt::print("{}\n  {}\n", kind, fmt::join(names, "\n  "));
  }
}

}  // namespace

int run_command(const Arguments& arguments, const Host& host) {
  switch (arguments.command) {
    case Arguments::Command::train:
      return status_after(train(load_for_run(arguments), arguments, host));
    case Arguments::Command::test:
      test_weights(load_for_run(arguments), arguments.subject, host);
      break;
    case Arguments::Command::check: {
      Node config = load_for_run(arguments);
      // The check may run on a login node, or beside a run that fills the GPU.
      apply_overrides(config, {{"runtime.device", {std::string("cpu"), Origin("trainer check")}}});
      check_data(config, host);
      break;
    }
    case Arguments::Command::score:
      score_predictions(load_for_run(arguments), arguments.subject, host);
      break;
    case Arguments::Command::predict:
      return predict(arguments, host);
    case Arguments::Command::config:
      print_config(arguments);
      break;
    case Arguments::Command::list:
      list_components(host.registry, arguments.subject);
      break;
    case Arguments::Command::inspect:
      inspect(arguments.subject);
      break;
    case Arguments::Command::init:
      write_starter(arguments, host);
      break;
    case Arguments::Command::report:
      compare_runs(arguments.inputs, arguments.out.empty() ? "comparison.html" : arguments.out,
                   host.log);
      break;
    case Arguments::Command::export_model:
      export_model(arguments, host);
      break;
    case Arguments::Command::doctor: {
      Node settings{Node::Map{}};
      apply_overrides(settings, arguments.overrides);
      doctor(settings, host);
      break;
    }
    case Arguments::Command::replay:
      replay_incident(arguments.subject, arguments.overrides, host);
      break;
  }
  return 0;
}

}  // namespace keel
