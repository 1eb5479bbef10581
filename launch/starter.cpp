#include "launch/starter.h"

#include "runtime/config/json_reader.h"
#include "runtime/config/load.h"
#include "runtime/config/writer.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

std::string as_yaml(const Json& value) {
  return to_inline_yaml(parse_json_config(json_text(value), Origin("trainer init")));
}

std::string commented(const std::string& setting, std::string_view comment) {
  return fmt::format("{:<22}  # {}\n", setting, comment);
}

// The variables that a user is likely to change, where the recipe has them.
std::string variables_of(const Starter& starter) {
  static const Named<std::string_view> meanings{
      {"weights", "Fetched once. With null, it trains from scratch."},
      {"frozen_stages", "How many of the backbone's first stages stay as they are."},
      {"image_size", "The side of the square that the model sees."},
      {"scale", "Images are resized to fit: the long side, then the short one."},
      {"crop", "The height and width of what a training step sees."},
      {"binarize", "Mask pixels of this brightness or more are the object."},
      {"epochs", "Passes over the training set."},
      {"batch_size", "For each process."},
      {"lr", "The learning rate at its peak."}};
  const Node recipe = load_config(starter.base());
  std::string text;
  for (const auto& [name, meaning] : meanings) {
    const Node* usual = recipe.child(name);
    const bool is_set = starter.data.variables.contains(name);
    if (!usual || (usual->is_null() && !is_set)) continue;
    text += commented(
        fmt::format("{}: {}", name,
                    is_set ? as_yaml(starter.data.variables[name]) : to_inline_yaml(*usual)),
        meaning);
  }
  return text;
}

std::string loader_of(const Starter& starter, const std::string& split, Json dataset,
                      bool is_held_out) {
  const bool trains = split == "train";
  std::string text = fmt::format("{}_dataloader:\n", split);
  if (split == "test") text += "  batch_size: ${val_dataloader.batch_size}\n";
  text += fmt::format("  dataset:\n    type: {}\n    data_root: ${{data_root}}\n",
                      as_yaml(dataset.at("type")));
  dataset.erase("type");
  for (const auto& [key, value] : dataset.items())
    text += fmt::format("    {}: {}\n", key, as_yaml(value));
  if (!starter.data.classes.empty()) text += "    metainfo: {classes: \"${classes}\"}\n";
  if (is_held_out) {
    text += fmt::format(
        R"(    holdout: {{part: {}, val: "${{holdout.val}}", test: "${{holdout.test}}", seed: "${{holdout.seed}}"}})"
        "\n",
        split);
  }
  if (!trains) text += "    test_mode: true\n";
  text += fmt::format("    pipeline: ${{{}_pipeline}}\n", trains ? "train" : "test");
  return split == "test" ? text + "test_evaluator: ${val_evaluator}\n" : text;
}

}  // namespace

std::string Starter::base() const {
  return fmt::format("keel::starters/{}{}.yaml", data.recipe, is_for_gpu ? "_gpu" : "");
}

std::string Starter::text() const {
  std::string yaml;
  for (const std::string& remark : remarks) yaml += fmt::format("# {}\n", printable(remark));
  yaml += fmt::format("_base_: {}\n\n{}\ndata_root: {}\n", base(), variables_of(*this),
                      as_yaml(root.string()));
  if (!data.classes.empty()) yaml += fmt::format("classes: {}\n", as_yaml(data.classes));
  if (holdout) {
    yaml += fmt::format(
        "# The shares of the training images that are held out, by their names.\nholdout: {{val: "
        "{}, test: {}, seed: {}}}\n",
        holdout->val_share, holdout->test_share, holdout->seed);
  }
  yaml += "\n" + loader_of(*this, "train", data.splits.at("train"), holdout.has_value());
  for (const auto& [split, share] :
       {std::pair{"val", &Holdout::val_share}, {"test", &Holdout::test_share}}) {
    const bool is_held_out = holdout && (*holdout).*share > 0;
    if (const Json* dataset = data.splits.find(is_held_out ? "train" : split))
      yaml += loader_of(*this, split, *dataset, is_held_out);
  }
  return yaml;
}

Node Starter::settings() const {
  // A draft may lack a validation set, and so leave that pipeline unused.
  return load_config_text(text(), "the config for " + root.string(), {}).tree;
}

}  // namespace keel
