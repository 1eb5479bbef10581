#include "runtime/commands/stored_model.h"

#include <stdexcept>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/config/json_reader.h"
#include "runtime/config/load.h"
#include "runtime/config/lookup.h"
#include "runtime/core/text.h"
#include "runtime/weights/hub.h"
#include "runtime/weights/stored_classes.h"

namespace keel {
namespace {

// A list of names, or a file with one on each line.
std::vector<std::string> classes_in_config(const Options& dataset) {
  const Options holder = dataset.has("classes") ? dataset : dataset.section("metainfo");
  std::vector<std::string> names = holder.one_or_many<std::string>("classes");
  const bool is_file = names.size() == 1 && !holder.take("classes")->get_if<Node::List>();
  if (!is_file) return names;
  const fs::path file = expand_home(names.front());
  return fs::is_regular_file(file) ? read_lines(file) : std::vector<std::string>{};
}

// The steps that load a sample say how many channels an image has, and how many values a point.
// The other sizes vary from one sample to the next.
std::map<std::string, std::vector<std::int64_t>> shapes_in_config(const Options& dataset) {
  std::map<std::string, std::vector<std::int64_t>> shapes;
  for (const Options& step : dataset.sections("pipeline")) {
    const std::string type(unscoped(step.get<std::string>("type")));
    if (type == "LoadImageFromFile" || type == "LoadImageFromNDArray") {
      const bool is_grey = step.get_or<std::string>("color_type", "").starts_with("grayscale");
      shapes["img"] = {0, 0, is_grey ? 1 : 3};
    } else if (type == "LoadPointsFromFile") {
      const auto used = step.one_or_many<std::int64_t>("use_dim", {3}, {0, 64});
      shapes["points"] = {0, used.size() == 1 ? used.front() : std::ssize(used)};
    }
  }
  return shapes;
}

}  // namespace

StoredModel::StoredModel(const Options& config, Weights file, const WeightSource& source,
                         const Registry& registry, const Compute& compute, Log& log)
    : has_true_order(file.has_true_order) {
  const Options section = config.section(evaluated_loader_key(config)).section("dataset");
  std::string absence;
  try {
    data = describe_data(*build_dataset(section, {registry, log}));
  } catch (const InputError& error) {
    absence = error.what();
    const Options dataset = dataset_with_pipeline(section, registry);
    data = {{classes_in_config(dataset)}, shapes_in_config(dataset)};
    log.info("Going by the config and the weights, since the dataset cannot be read: {}",
             split(absence, '\n').front());
  }
  has_true_order = has_true_order || absence.empty();
  // The outputs keep the order that they have in the file.
  if (const auto stored = settle_stored_classes(file, data.classes, source, Match::all);
      !stored.empty()) {
    data.classes = {stored};
    file.class_names = stored;
  }
  file.has_true_order = true;
  data.classes.count = std::max(data.classes.count, std::ssize(data.classes.names));

  try {
    model = build_model(config, registry, data, compute);
  } catch (const std::out_of_range&) {
    if (absence.empty()) throw;
    throw InputError("this model takes the size of its inputs from the dataset\n{}", absence);
  }
  load_weights(model->weights(), file, source, {Match::all, log, fitting_of(*model, data)});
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

Node portable_config(const Checkpoint& checkpoint, const fs::path& folder) {
  const Origin origin((folder / "config.yaml").string());
  Node config = parse_resolved_config(checkpoint.config, origin.text());
  std::vector<Override> changes{{"runtime.device", {{}, origin}}};
  const Json inlined = checkpoint.part(Checkpoint::kModel).values.value("inlined", Json::object());
  for (const auto& [path, value] : inlined.items()) {
    changes.push_back({path, parse_json_config(json_text(value), origin)});
  }
  apply_overrides(config, changes);
  return config;
}

const char* evaluated_loader_key(const Options& config) {
  for (const char* key : {"test_dataloader", "val_dataloader"}) {
    if (config.has(key)) return key;
  }
  return "train_dataloader";
}

Options dataset_with_pipeline(const Options& dataset, const Registry& registry) {
  const std::string outer = dataset.get_or("_scope_", dataset.scope());
  dataset.set_scope(
      look_up(registry, Dataset::kKind, dataset.get<std::string>("type"), outer).scope);
  if (!dataset.sections("pipeline").empty()) return dataset;
  if (dataset.has("dataset")) return dataset_with_pipeline(dataset.section("dataset"), registry);
  const std::vector<Options> parts = dataset.sections("datasets");
  return parts.empty() ? dataset : dataset_with_pipeline(parts.front(), registry);
}

}  // namespace keel
