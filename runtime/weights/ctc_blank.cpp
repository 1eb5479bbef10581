#include "runtime/weights/ctc_blank.h"

#include <algorithm>

namespace keel {
namespace {

constexpr const char* kBlankFirst = "<the blank, then the characters>";
constexpr const char* kBlankLast = "<the characters, then the blank>";

// The names that a Dictionary gives these two tokens by default.
constexpr const char* kBlankToken = "<PAD>";
constexpr const char* kUnknownToken = "<UKN>";

bool is_crnn(const TensorMap& tensors) {
  const auto has_name_with = [&](std::string_view part) {
    return std::ranges::any_of(
        tensors, [&](const auto& entry) { return entry.first.find(part) != std::string::npos; });
  };
  return has_name_with("backbone.cnn.conv0.") && has_name_with("decoder.decoder.");
}

bool has_key_ending(const PickleValue& dict, std::string_view end) {
  return std::ranges::any_of(dict.entries,
                             [&](const auto& entry) { return entry.first->text.ends_with(end); });
}

// PyTorch lists a model's modules beside its state dict, even those without tensors. That list
// outlives the publishing of a checkpoint, which clears its `meta`.
const char* blank_place(const PickleValue& meta, const PickleValue& state_dict) {
  const PickleValue& modules = (*state_dict.state)["_metadata"];
  if (has_key_ending(modules, "decoder.module_loss")) return kBlankLast;
  if (has_key_ending(modules, "loss.ctc_loss")) return kBlankFirst;
  if (has_key_ending(meta, "mmengine_version")) return kBlankLast;
  if (has_key_ending(meta, "mmcv_version") || has_key_ending(meta, "CLASSES")) return kBlankFirst;
  return nullptr;
}

}  // namespace

void note_blank_place(Weights& weights, const PickleValue& meta, const PickleValue& state_dict) {
  if (!weights.class_names.empty() || !is_crnn(weights.tensors)) return;
  if (const char* place = blank_place(meta, state_dict)) {
    weights.class_names = {place};
    weights.has_true_order = true;
  }
}

bool is_blank_note(const std::vector<std::string>& names) {
  return names.size() == 1 && (names.front() == kBlankFirst || names.front() == kBlankLast);
}

std::vector<std::string> classes_by_note(const std::vector<std::string>& note,
                                         std::vector<std::string> classes) {
  const bool is_first = note.front() == kBlankFirst;
  // A dictionary that puts its blank first keeps the usual names of its tokens.
  if (!is_first && (classes.empty() || classes.front() != kBlankToken)) return classes;
  if (std::erase(classes, kBlankToken) == 0) return {};
  const bool ends_in_unknown = !classes.empty() && classes.back() == kUnknownToken;
  classes.insert(is_first ? classes.begin() : classes.end() - (ends_in_unknown ? 1 : 0),
                 kBlankToken);
  return classes;
}

}  // namespace keel
