#include "runtime/checkpoint/weights_file.h"

#include "runtime/checkpoint/hub.h"
#include "runtime/checkpoint/safetensors.h"
#include "runtime/checkpoint/store.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

using namespace std::string_view_literals;

constexpr std::uintmax_t kMaxWeightsFile = 256 * kGibibyte;

// The header's length, whose upper half is 0, and the start of its JSON.
bool seems_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(4, 5) == "\0\0\0\0{"sv;
}

// What people end up with in place of weights.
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

Weights read_through_cache(const std::string& url, Log& log) {
  const auto check = [&](std::string_view bytes) { parse_weights(bytes, "what arrived"); };
  const fs::path path = fetch_into_cache(url, check, log);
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
  if (seems_safetensors(bytes)) return {parse_safetensors(bytes, source)};
  if (seems_pth(bytes)) return parse_pth(bytes, source);
  throw InputError("{}: {}", source, describe_other(bytes));
}

Weights read_weights(const std::string& location, Log& log) {
  if (is_remote(location)) return read_through_cache(url_of(location), log);
  const fs::path path = expand_home(location);
  if (!fs::is_directory(path)) return read_file_of_weights(path);
  const Checkpoint checkpoint = read_checkpoint(locate_checkpoint(path), Checkpoint::kModel);
  const State& model = checkpoint.part(Checkpoint::kModel);
  return {model.tensors, model.values.value("class_names", std::vector<std::string>{})};
}

bool is_checkpoint_file(const fs::path& path) {
  return path.filename() == "model.safetensors" && fs::exists(path.parent_path() / "manifest.json");
}

}  // namespace keel
