#include <algorithm>

#include "launch/commands.h"
#include "runtime/checkpoint/safetensors.h"
#include "runtime/checkpoint/weights_file.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset.h"

namespace keel {
namespace {

Weights weights_of_checkpoint(const fs::path& folder, Log& log) {
  const Checkpoint checkpoint = read_checkpoint(folder, Checkpoint::kModel);
  const State& model = checkpoint.part(Checkpoint::kModel);
  const bool averaged = std::ranges::any_of(
      checkpoint.parts, [](const auto& part) { return part.first.starts_with("EMAHook"); });
  log.info("Exporting {}, after step {}{}", folder.string(), checkpoint.step,
           averaged ? ": the EMA's average, which is what validation scores" : "");
  // Given no names, MMDetection would use COCO's.
  auto [names, count] = DataInfo::from_json(model.values).classes;
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return {model.tensors, names};
}

std::string safetensors_bytes(const TensorMap& tensors) {
  std::string bytes;
  write_safetensors(tensors, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void check_destination(const fs::path& out, bool replace) {
  if (out.extension() != ".pth" && out.extension() != ".pt" && out.extension() != ".safetensors") {
    throw InputError("--out {}: the name must end in .pth, .pt or .safetensors", out.string());
  }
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

}  // namespace

void export_weights(const std::string& source, const fs::path& out, bool replace, Log& log) {
  check_destination(out, replace);
  Weights weights = fs::is_directory(source) || is_checkpoint_file(source)
                        ? weights_of_checkpoint(locate_checkpoint(source), log)
                        : read_weights(source, log);
  for (auto& [name, tensor] : weights.tensors) {
    if (tensor.is_floating_point()) tensor = tensor.to(at::kFloat);
  }
  const std::string bytes =
      out.extension() == ".safetensors" ? safetensors_bytes(weights.tensors) : pth_bytes(weights);
  fs::create_directories(fs::absolute(out).parent_path());
  write_file_atomically(out, bytes);
  log.info("Wrote {} tensors to {} ({})", weights.tensors.size(), out.string(),
           format_bytes(bytes.size()));
}

}  // namespace keel
