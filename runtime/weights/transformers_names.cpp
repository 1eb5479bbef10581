#include "runtime/weights/transformers_names.h"

#include <regex>
#include <set>

#include <ATen/ATen.h>

#include "runtime/core/error.h"
#include "runtime/core/json.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// They apply in turn.
const std::vector<std::pair<std::regex, std::string>>& detr_renamings() {
  static const auto renamings = [] {
    const std::vector<std::pair<const char*, const char*>> texts{
        {R"(^model\.backbone\.(conv_encoder\.)?model\.)", "backbone."},
        {R"(^model\.input_projection\.)", "neck.convs.0.conv."},
        {R"(^model\.query_position_embeddings\.)", "query_embedding."},
        {R"(^model\.decoder\.layernorm\.)", "decoder.post_norm."},
        {R"(^model\.)", ""},
        {R"(\.self_attn_layer_norm\.)", ".norms.0."},
        {R"(\.encoder_attn_layer_norm\.)", ".norms.1."},
        {R"(^(encoder\..*)\.final_layer_norm\.)", "$1.norms.1."},
        {R"(\.final_layer_norm\.)", ".norms.2."},
        {R"(\.self_attn\.)", ".self_attn.attn."},
        {R"(\.encoder_attn\.)", ".cross_attn.attn."},
        {R"(\.o_proj\.)", ".out_proj."},
        {R"(\.(mlp\.)?fc1\.)", ".ffn.layers.0.0."},
        {R"(\.(mlp\.)?fc2\.)", ".ffn.layers.1."},
        {R"(^class_labels_classifier\.)", "bbox_head.fc_cls."},
        {R"(^bbox_predictor\.layers\.0\.)", "bbox_head.reg_ffn.layers.0.0."},
        {R"(^bbox_predictor\.layers\.1\.)", "bbox_head.reg_ffn.layers.1."},
        {R"(^bbox_predictor\.layers\.2\.)", "bbox_head.fc_reg."}};
    return std::vector<std::pair<std::regex, std::string>>(texts.begin(), texts.end());
  }();
  return renamings;
}

// PyTorch's attention has one matrix for the queries, keys and values.
void join_projections(TensorMap& tensors) {
  for (const auto& [name, queries] : TensorMap(tensors)) {
    const std::size_t place = name.rfind(".q_proj.");
    if (place == std::string::npos) continue;
    const auto spelt = [&, whole = name](std::string_view part) {
      return std::string(whole).replace(place + 1, 7, part);
    };
    const auto keys = tensors.find(spelt("k_proj."));
    const auto values = tensors.find(spelt("v_proj."));
    if (keys == tensors.end() || values == tensors.end() || queries.dim() == 0 ||
        !queries.is_same_size(keys->second) || !queries.is_same_size(values->second)) {
      continue;
    }
    tensors[spelt("in_proj_")] = at::cat({queries, keys->second, values->second});
    for (const char* part : {"q_proj.", "k_proj.", "v_proj."}) tensors.erase(spelt(part));
  }
}

}  // namespace

bool is_transformers_detr(const TensorMap& tensors) {
  return tensors.contains("model.input_projection.weight") &&
         tensors.contains("class_labels_classifier.weight") &&
         tensors.contains("model.decoder.layers.0.encoder_attn.q_proj.weight");
}

TensorMap from_transformers_detr(const TensorMap& tensors) {
  constexpr std::size_t kLongestName = 256;  // std::regex takes stack for each character.
  TensorMap renamed;
  for (const auto& [own, tensor] : tensors) {
    std::string name = own;
    for (const auto& [pattern, replacement] : detr_renamings()) {
      if (name.size() <= kLongestName) name = std::regex_replace(name, pattern, replacement);
    }
    renamed.emplace(name, tensor);
  }
  join_projections(renamed);
  return renamed;
}

std::vector<std::string> read_transformers_classes(std::string_view config,
                                                   std::string_view source) {
  const Json root = parse_json(config, source);
  if (!root.is_object() || !root.contains("id2label")) return {};
  const Json& labels = root["id2label"];
  std::multiset<Json> all(labels.begin(), labels.end());
  std::vector<std::string> names;
  while (names.size() < labels.size()) {
    const auto label = labels.find(std::to_string(names.size()));
    if (label == labels.end() || !label->is_string())
      throw InputError("{}: id2label has no name for class {}", source, names.size());
    const std::string name = printable(label->get<std::string>());
    names.push_back(all.count(*label) > 1 ? fmt::format("{} {}", name, names.size()) : name);
  }
  return names;
}

}  // namespace keel
