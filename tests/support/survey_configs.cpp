// For each config that it is given, prints a line of JSON that says how far Keel gets with it,
// without data: the `stage` that it reaches, its `scope`, and the `error` that stops it.

#include <span>

#include "keel/models.h"
#include "runtime/config/load.h"
#include "runtime/config/translation/draft.h"
#include "runtime/engine/requirements.h"
#include "runtime/runtime.h"

namespace keel {
namespace {

void build_pipelines(const Options& dataset, const Registry& registry) {
  const Pipeline pipeline(dataset.sections("pipeline"), registry);
  for (const char* key : {"dataset", "datasets"}) {
    for (const Options& inner : dataset.one_or_many_sections(key)) build_pipelines(inner, registry);
  }
}

DataInfo stand_in_data(const Node& config) {
  const bool is_grey = translation::names_any_type(config, {"CRNN", "MNIST"});
  return {{.count = 1}, {{"img", {32, 128, is_grey ? 1 : 3}}, {"points", {1, 4}}}};
}

void survey(const char* path, const Registry& registry, Json& result) {
  result["stage"] = "translating";
  const Node config = load_config_file(path).settings();
  const Options options(config);
  options.set_scope(options.get_or<std::string>("default_scope", ""));
  result["scope"] = options.scope();
  if (options.scope().empty()) return;

  result["stage"] = "listing";
  require_training_components(config, registry);

  result["stage"] = "building";
  for (const char* loader : {"train_dataloader", "val_dataloader"}) {
    build_pipelines(options.section(loader).section("dataset"), registry);
  }
  registry.build<Model>(options.section("model"),
                        {registry, stand_in_data(config), options.section("data_preprocessor")});
  result["stage"] = "built";
}

}  // namespace
}  // namespace keel

int main(int count, char** arguments) {
  keel::Registry registry;
  keel::register_runtime(registry);
  keel::register_models(registry);
  for (const char* path : std::span(arguments + 1, count - 1)) {
    keel::Json result;
    try {
      keel::survey(path, registry, result);
    } catch (const keel::InputError& error) {
      result["error"] = error.what();
    }
    fmt::print("{}\n", result.dump());
  }
}
