#include <algorithm>

#include "launch/commands.h"
#include "runtime/commands/stored_model.h"
#include "runtime/config/load.h"
#include "runtime/config/missing_components.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset.h"
#include "runtime/weights/weights_file.h"

namespace keel {
namespace {

Weights weights_of_checkpoint(const fs::path& folder, Log& log) {
  const Json manifest = read_manifest(folder);
  const Json& parts = manifest.at("parts");
  const bool averaged = std::ranges::any_of(
      parts.items(), [](const auto& part) { return part.key().starts_with("EMAHook"); });
  log.info("Exporting {}, after step {}{}", folder.string(), json_text(manifest.at("step")),
           averaged ? ": the EMA's average, which is what validation scores" : "");
  Weights weights = read_weights(folder, log);
  // Given no names, MMDetection would use COCO's.
  const auto count = DataInfo::from_json(parts.at(Checkpoint::kModel).at("values")).classes.count;
  std::vector<std::string>& names = weights.class_names;
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return weights;
}

void name_classes(Weights& weights, std::vector<std::string> names) {
  if (names.size() == 1 && fs::is_regular_file(names.front())) names = read_lines(names.front());
  if (!weights.class_names.empty() && names.size() != weights.class_names.size()) {
    throw InputError("--classes has {} names, and the weights have {} classes: {}", names.size(),
                     weights.class_names.size(), abridged(weights.class_names));
  }
  weights.class_names = std::move(names);
  weights.has_true_order = true;
}

// The weights as the config's model has them: all of its tensors, and no others.
Weights weights_of_model(Weights file, const Arguments& arguments, const Host& host) {
  const Node config = load_config_file(arguments.config, arguments.overrides).settings();
  require_components(config, {{"model", Model::kKind}}, host.registry);
  const Options options(config);
  options.set_scope(options.get_or<std::string>("default_scope", ""));
  const StoredModel stored(options, std::move(file),
                           {.path = arguments.subject, .where = "--checkpoint"}, host.registry,
                           Compute{}, host.log);
  const std::vector<std::string> symbols = stored.model->output_names();
  Weights weights{{}, symbols.empty() ? stored.data.classes.names : symbols, stored.has_true_order};
  for (const auto& [name, tensor] : stored.model->weights())
    weights.tensors[name] = tensor.detach();
  return weights;
}

std::string weights_file_for(const Arguments& arguments, const Host& host) {
  if (arguments.is_raw || !arguments.size.empty() || !arguments.thresholds.empty()) {
    throw InputError("--raw, --size and --thresholds are for an .onnx file");
  }
  if (arguments.config.empty() && !arguments.overrides.empty()) {
    throw InputError("--cfg-options needs --config\nSee trainer --help.");
  }
  Log& log = host.log;
  const std::string& source = arguments.subject;
  Weights weights = fs::is_directory(source) || is_checkpoint_file(source)
                        ? weights_of_checkpoint(choose_checkpoint(source, log), log)
                        : read_weights(source, log);
  if (!arguments.classes.empty()) name_classes(weights, arguments.classes);
  if (!arguments.config.empty()) weights = weights_of_model(std::move(weights), arguments, host);
  for (auto& [name, tensor] : weights.tensors) {
    if (tensor.is_floating_point()) tensor = tensor.to(at::kFloat);
  }
  log.info("The file has {} tensors", weights.tensors.size());
  return arguments.out.ends_with(".safetensors") ? safetensors_bytes(weights) : pth_bytes(weights);
}

}  // namespace

void require_free_name(const fs::path& out, bool replace) {
  if (!fs::exists(out)) return;
  if (!fs::is_regular_file(out) || is_checkpoint_file(out)) {
    throw InputError("--out {}: that is a folder or part of a checkpoint\nChoose another name.",
                     out.string());
  }
  if (!replace) {
    throw InputError("--out {}: the file exists\nChoose another name, or replace it with --force.",
                     out.string());
  }
}

void export_model(const Arguments& arguments, const Host& host) {
  const fs::path out = arguments.out;
  const bool is_onnx = out.extension() == ".onnx";
  if (!is_onnx && out.extension() != ".pth" && out.extension() != ".pt" &&
      out.extension() != ".safetensors") {
    throw InputError("--out {}: the name must end in .onnx, .pth, .pt or .safetensors",
                     out.string());
  }
  require_free_name(out, arguments.force);
  const std::string bytes =
      is_onnx ? onnx_file_for(arguments, host) : weights_file_for(arguments, host);
  fs::create_directories(fs::absolute(out).parent_path());
  write_file_atomically(out, bytes);
  host.log.info("Wrote {} ({})", out.string(), format_bytes(bytes.size()));
}

}  // namespace keel
