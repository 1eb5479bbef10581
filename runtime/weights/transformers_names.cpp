#include "runtime/weights/transformers_names.h"

#include <set>

#include "runtime/core/error.h"
#include "runtime/core/json.h"
#include "runtime/core/text.h"
#include "runtime/weights/renaming.h"

namespace keel {
bool is_transformers_detr(const TensorMap& tensors) {
  return tensors.contains("model.input_projection.weight") &&
         tensors.contains("class_labels_classifier.weight") &&
         tensors.contains("model.decoder.layers.0.encoder_attn.q_proj.weight");
}

TensorMap from_transformers_detr(const TensorMap& tensors) {
  TensorMap result =
      renamed(tensors, {{R"(^model\.backbone\.(conv_encoder\.)?model\.)", "backbone."},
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
                        {R"(^bbox_predictor\.layers\.2\.)", "bbox_head.fc_reg."}});
  join_projections(result, {".q_proj.", ".k_proj.", ".v_proj."}, ".in_proj_");
  return result;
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
