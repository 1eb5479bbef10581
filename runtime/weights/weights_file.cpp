#include "runtime/weights/weights_file.h"

#include <algorithm>

#include "runtime/checkpoint/safetensors.h"
#include "runtime/checkpoint/store.h"
#include "runtime/core/text.h"
#include "runtime/weights/hub.h"
#include "runtime/weights/hugging_face.h"
#include "runtime/weights/old_names.h"
#include "runtime/weights/transformers_names.h"

namespace keel {
namespace {

using namespace std::string_view_literals;

constexpr std::uintmax_t kMaxWeightsFile = 256 * kGibibyte;

// The key in a safetensors file's metadata that holds the class names, as a JSON list.
constexpr const char* kClassesKey = "keel.classes";

// The header's length, whose upper half is 0, and the start of its JSON.
bool seems_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(4, 5) == "\0\0\0\0{"sv;
}

Weights parse_safetensors_weights(std::string_view bytes, std::string_view source) {
  SafetensorsMetadata metadata;
  Weights weights{parse_safetensors(bytes, source, &metadata)};
  if (!metadata.contains(kClassesKey)) return weights;
  const Json names = parse_json(metadata[kClassesKey], source);
  if (!names.is_array() || !std::ranges::all_of(names, &Json::is_string)) {
    throw InputError("{}: {} in its metadata is not a list of names", source, kClassesKey);
  }
  names.get_to(weights.class_names);
  weights.has_true_order = true;
  return weights;
}

// Describes the files that people often end up with in place of weights.
std::string_view describe_other(std::string_view bytes) {
  if (bytes.empty()) return "the file is empty\nDownload or copy it again.";
  if (bytes.starts_with("version https://git-lfs")) {
    return "this is a Git LFS pointer, not the weights\nRun `git lfs pull` in its repository.";
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  if (trim(bytes.substr(0, 256)).starts_with('<')) {
    return "this is a web page, not weights\nThe server probably sent an error or a login page. "
           "Download the file again, from a direct link.";
  }
  if (bytes.starts_with("\x1f\x8b")) return "the file is compressed with gzip\nUnpack it.";
  return "not a file of weights\nKeel reads safetensors, and what torch.save writes.";
}

Weights read_file_of_weights(const fs::path& path) {
  return parse_weights(read_file(path, kMaxWeightsFile), path.string());
}

// `transformers` keeps the names of a model's classes in a config.json beside its weights.
Weights with_toolbox_names(Weights weights, const std::function<fs::path()>& find_config) {
  if (!is_transformers_detr(weights.tensors)) return weights;
  weights.tensors = from_transformers_detr(weights.tensors);
  if (const fs::path config = find_config(); fs::exists(config)) {
    weights.class_names =
        read_transformers_classes(read_text_file(config, 64 * kMebibyte), config.string());
    weights.has_true_order = true;
  }
  return weights;
}

void check_weights(std::string_view bytes) { parse_weights(bytes, "what arrived"); }
void check_json(std::string_view text) { parse_json(text, "what arrived"); }

// Older models have only PyTorch's file.
fs::path fetch_weights(const HubModel& model, Log& log) {
  try {
    return model.fetch("model.safetensors", check_weights, log);
  } catch (const InputError& first) {
    try {
      return model.fetch("pytorch_model.bin", check_weights, log);
    } catch (const InputError&) {
      throw InputError("{}", first.what());
    }
  }
}

Weights read_cached(const fs::path& path, const std::string& url) {
  try {
    return read_file_of_weights(path);
  } catch (const InputError& error) {
    throw InputError("{}\nIt is the cached copy of {}. Delete it to have it fetched anew.",
                     error.what(), url);
  }
}

}  // namespace

Weights parse_weights(std::string_view bytes, std::string_view source) {
  // First, since the length that a safetensors file starts with can look like anything.
  const bool is_safetensors = seems_safetensors(bytes);
  if (!is_safetensors && !seems_pth(bytes))
    throw InputError("{}: {}", source, describe_other(bytes));
  Weights weights =
      is_safetensors ? parse_safetensors_weights(bytes, source) : parse_pth(bytes, source);
  weights.tensors = with_current_names(std::move(weights.tensors));
  return weights;
}

Weights read_weights(const std::string& location, Log& log) {
  if (HubModel::names_one(location)) {
    const HubModel model(location);
    return with_toolbox_names(read_cached(fetch_weights(model, log), location),
                              [&] { return model.fetch("config.json", check_json, log); });
  }
  if (is_remote(location)) {
    const std::string url = url_of(location);
    return with_toolbox_names(read_cached(fetch_into_cache(url, check_weights, log), url), [&] {
      const std::string config = url.substr(0, url.rfind('/', url.find('?'))) + "/config.json";
      return fetch_into_cache(config, check_json, log);
    });
  }
  fs::path path = expand_home(location);
  if (fs::exists(path / "config.json") && fs::exists(path / "model.safetensors"))
    path /= "model.safetensors";
  if (!fs::is_directory(path) && !is_checkpoint_file(path)) {
    return with_toolbox_names(read_file_of_weights(path),
                              [&] { return path.parent_path() / "config.json"; });
  }
  const Checkpoint checkpoint = read_checkpoint(choose_checkpoint(path, log), Checkpoint::kModel);
  const State& model = checkpoint.part(Checkpoint::kModel);
  const Json names = model.values.value("class_names", Json::array());
  return {model.tensors, model.values.value(Checkpoint::kOutputNames, names), true};
}

std::string safetensors_bytes(const Weights& weights) {
  SafetensorsMetadata metadata;
  if (weights.has_true_order && !weights.class_names.empty()) {
    // Hugging Face's loaders ask for the format of any file that has metadata.
    metadata = {{"format", "pt"}, {kClassesKey, json_text(weights.class_names)}};
  }
  std::string bytes;
  write_safetensors(weights.tensors, [&](std::string_view piece) { bytes += piece; }, metadata);
  return bytes;
}

bool is_checkpoint_file(const fs::path& path) {
  return path.filename() == "model.safetensors" && fs::exists(path.parent_path() / "manifest.json");
}

}  // namespace keel
