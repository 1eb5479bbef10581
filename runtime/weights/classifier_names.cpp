#include "runtime/weights/classifier_names.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "runtime/core/text.h"
#include "runtime/weights/renaming.h"

namespace keel {
namespace {

bool has_names_under(const TensorMap& tensors, const std::string& prefix) {
  const auto first = tensors.lower_bound(prefix);
  return first != tensors.end() && first->first.starts_with(prefix);
}

// How many numbers, from 0, follow `prefix` in the tensors' names.
int count_under(const TensorMap& tensors, std::string_view prefix) {
  constexpr int kMost = 256;
  int count = 0;
  while (count < kMost && has_names_under(tensors, fmt::format("{}{}.", prefix, count))) ++count;
  return count;
}

// All but the head's names get the backbone's prefix.
TensorMap classifier_of(const TensorMap& tensors, Renamings renamings) {
  renamings.emplace_back(R"(^(?!head\.))", kBackbonePrefix);
  return renamed(tensors, renamings);
}

TensorMap from_transformers_resnet(const TensorMap& tensors) {
  Renamings rules{{R"(^resnet\.)", ""},
                  {R"(^classifier\.1\.)", "head.fc."},
                  {R"(^embedder\.embedder\.)", "layer.0."},
                  {R"(shortcut\.convolution)", "downsample.0"},
                  {R"(shortcut\.normalization)", "downsample.1"}};
  for (int i = 0; i < 4; ++i) {
    rules.emplace_back(fmt::format(R"(^encoder\.stages\.{}\.layers)", i),
                       fmt::format("layer{}", i + 1));
    rules.emplace_back(fmt::format(R"(layer\.{}\.convolution)", i), fmt::format("conv{}", i + 1));
    rules.emplace_back(fmt::format(R"(layer\.{}\.normalization)", i), fmt::format("bn{}", i + 1));
  }
  return classifier_of(tensors, rules);
}

// ViT, DeiT and DINOv2, from any of the three sources.
TensorMap from_vision_transformer(const TensorMap& tensors) {
  TensorMap result = classifier_of(
      tensors, {{R"(^(vit|deit|dinov2)\.)", ""},
                {R"(^(head|classifier|cls_classifier)\.)", "head.layers.head."},
                {R"(^(head_dist|distillation_classifier)\.)", "head.layers.head_dist."},
                {R"(^embeddings\.)", ""},
                {"^distillation_token", "dist_token"},
                {"^position_embeddings", "pos_embed"},
                {R"(^patch_embed(dings)?\.proj(ection)?\.)", "patch_embed.projection."},
                {R"(^(encoder\.layer|blocks)\.)", "layers."},
                {R"(^(norm|layernorm)\.)", "ln1."},
                {R"(^norm_pre\.)", "pre_norm."},
                {R"(\.(norm1|layernorm_before)\.)", ".ln1."},
                {R"(\.(norm2|layernorm_after)\.)", ".ln2."},
                {R"(\.attention\.attention\.)", ".attn."},
                {R"(\.attention\.output\.dense\.)", ".attn.proj."},
                {R"(\.(mlp\.fc1|intermediate\.dense)\.)", ".ffn.layers.0.0."},
                {R"(\.(mlp\.fc2|output\.dense)\.)", ".ffn.layers.1."},
                {R"(\.mlp\.(weights_in|w12)\.)", ".ffn.w12."},
                {R"(\.mlp\.(weights_out|w3)\.)", ".ffn.w3."},
                {R"(\.(ls1\.gamma|layer_scale1\.lambda1))", ".attn.gamma1.weight"},
                {R"(\.(ls2\.gamma|layer_scale2\.lambda1))", ".ffn.gamma2.weight"}});
  join_projections(result, {".query.", ".key.", ".value."}, ".qkv.");
  result.erase("backbone.mask_token");  // Only pretraining uses it.
  return result;
}

TensorMap from_convnext(const TensorMap& tensors) {
  TensorMap result = classifier_of(
      tensors, {{R"(^convnext(v2)?\.)", ""},
                {R"(^(head\.norm|layernorm)\.)", "norm3."},
                {R"(^classifier\.)", "head.fc."},
                {R"(^embeddings\.patch_embeddings\.)", "stem.0."},
                {R"(^embeddings\.layernorm\.)", "stem.1."},
                {R"(^encoder\.)", ""},
                {R"(^stem\.)", "downsample_layers.0."},
                {R"(^stages\.(\d)\.(downsample|downsampling_layer)\.)", "downsample_layers.$1."},
                {R"(\.(blocks|layers)\.)", "."},
                {R"(\.(conv_dw|dwconv)\.)", ".depthwise_conv."},
                {R"(\.layernorm\.)", ".norm."},
                {R"(\.(mlp\.fc|pwconv)(\d)\.)", ".pointwise_conv$2."},
                {R"((\.mlp)?\.grn\.weight)", ".grn.gamma"},
                {R"((\.mlp)?\.grn\.bias)", ".grn.beta"},
                {"layer_scale_parameter", "gamma"}});
  for (auto& [name, tensor] : result) {
    if (name.find(".grn.") != std::string::npos) tensor = tensor.flatten();
    // The smallest models have 1x1 convolutions for their linear layers.
    if (name.find(".pointwise_conv") != std::string::npos && tensor.dim() == 4)
      tensor = tensor.flatten(1);
  }
  return result;
}

TensorMap from_swin(const TensorMap& tensors) {
  const int stages = count_under(tensors, "layers.");
  Renamings rules{{R"(^head\.(fc\.)?)", "head.fc."},
                  {R"(^norm\.)", fmt::format("norm{}.", stages - 1)},
                  {R"(^patch_embed\.proj\.)", "patch_embed.projection."},
                  {R"(\.attn\.)", ".attn.w_msa."},
                  {R"(\.mlp\.fc1\.)", ".ffn.layers.0.0."},
                  {R"(\.mlp\.fc2\.)", ".ffn.layers.1."}};
  // Later versions of timm merge patches at a stage's start, and not at the end of the one before.
  for (int i = 1; i < stages && !has_names_under(tensors, "layers.0.downsample."); ++i) {
    rules.emplace_back(fmt::format(R"(^layers\.{}\.downsample)", i),
                       fmt::format("layers.{}.downsample", i - 1));
  }
  rules.emplace_back(R"(^layers\.)", "stages.");
  TensorMap result = classifier_of(tensors, rules);
  std::erase_if(result, [](const auto& entry) { return entry.first.ends_with(".attn_mask"); });
  // The authors list four whole pixels, by column. The toolboxes list each channel's four, by row.
  for (auto& [name, tensor] : result) {
    if (name.find(".downsample.") == std::string::npos || tensor.dim() == 0 ||
        tensor.size(-1) % 4 != 0)
      continue;
    tensor = tensor.unflatten(-1, {2, 2, tensor.size(-1) / 4}).transpose(-3, -1).flatten(-3);
  }
  return result;
}

TensorMap from_transformers_segformer(const TensorMap& tensors) {
  TensorMap result =
      classifier_of(tensors, {{R"(^(segformer\.)?encoder\.)", ""},
                              {R"(^classifier\.)", "head.fc."},
                              {R"(^patch_embeddings\.(\d)\.proj\.)", "layers.$1.0.projection."},
                              {R"(^patch_embeddings\.(\d)\.layer_norm\.)", "layers.$1.0.norm."},
                              {R"(^block\.(\d)\.)", "layers.$1.1."},
                              {R"(^layer_norm\.(\d)\.)", "layers.$1.2."},
                              {R"(\.layer_norm_(\d)\.)", ".norm$1."},
                              {R"(\.attention\.self\.sr\.)", ".attn.sr."},
                              {R"(\.attention\.self\.layer_norm\.)", ".attn.norm."},
                              {R"(\.attention\.self\.)", ".attn.attn."},
                              {R"(\.attention\.output\.dense\.)", ".attn.attn.out_proj."},
                              {R"(\.mlp\.dense1\.)", ".ffn.layers.0."},
                              {R"(\.mlp\.dwconv\.dwconv\.)", ".ffn.layers.1."},
                              {R"(\.mlp\.dense2\.)", ".ffn.layers.4."}});
  join_projections(result, {".query.", ".key.", ".value."}, ".in_proj_");
  for (auto& [name, tensor] : result) {
    if (name.find(".ffn.") != std::string::npos && tensor.dim() == 2)
      tensor = tensor.unsqueeze(2).unsqueeze(3);
  }
  return result;
}

// timm has one form for MobileNets and EfficientNets. `place` names a block, from its stage, its
// number in that stage and its number in the network. The three `layers` of a block expand, mix
// and narrow, and a block of the first stage has only the last two.
Renamings inverted_residuals(const TensorMap& tensors, const auto& place, bool are_numbered) {
  Renamings rules{{R"(\.se\.conv_reduce\.)", ".se.conv1.conv."},
                  {R"(\.se\.conv_expand\.)", ".se.conv2.conv."}};
  const std::array<std::string, 3> layers{"expand_conv", "depthwise_conv", "linear_conv"};
  for (const int first : {1, 0}) {
    const std::string stage = first == 1 ? R"(^(blocks\.0\.\d+)\.)" : R"(^(blocks\.\d+\.\d+)\.)";
    const std::array convs{"conv_pw", "conv_dw", first == 1 ? "conv_pw" : "conv_pwl"};
    for (int i = first; i < 3; ++i) {
      const std::string own = are_numbered ? fmt::format("conv.{}", i - first) : layers.at(i);
      rules.emplace_back(fmt::format(R"({}{}\.)", stage, convs.at(i)), "$1." + own + ".conv.");
      rules.emplace_back(fmt::format(R"({}bn{}\.)", stage, i - first + 1), "$1." + own + ".bn.");
    }
  }
  for (int stage = 0, number = 0; stage < count_under(tensors, "blocks."); ++stage) {
    for (int block = 0; block < count_under(tensors, fmt::format("blocks.{}.", stage)); ++block) {
      rules.emplace_back(fmt::format(R"(^blocks\.{}\.{}\.)", stage, block),
                         place(stage, block, number++));
    }
  }
  return rules;
}

TensorMap with_stem_and_end(const TensorMap& tensors, Renamings rules, const std::string& stem,
                            const std::string& end) {
  rules.insert(rules.end(), {{R"(^conv_stem\.)", stem + ".conv."},
                             {R"(^bn1\.)", stem + ".bn."},
                             {R"(^conv_head\.)", end + ".conv."},
                             {R"(^bn2\.)", end + ".bn."},
                             {R"(^classifier\.)", "head.fc."}});
  return classifier_of(tensors, rules);
}

TensorMap from_timm_mobilenet_v2(const TensorMap& tensors) {
  const auto place = [](int stage, int block, int /*number*/) {
    return fmt::format("layer{}.{}.", stage + 1, block);
  };
  return with_stem_and_end(tensors, inverted_residuals(tensors, place, true), "conv1", "conv2");
}

// The toolboxes append timm's stages 4 and 6 to the ones before them.
TensorMap from_timm_efficientnet(const TensorMap& tensors) {
  const auto place = [&](int stage, int block, int /*number*/) {
    if (stage == 4 || stage == 6)
      block += count_under(tensors, fmt::format("blocks.{}.", stage - 1));
    return fmt::format("layers.{}.{}.", stage < 4 ? stage + 1 : 4 + (stage - 3) / 2, block);
  };
  return with_stem_and_end(tensors, inverted_residuals(tensors, place, false), "layers.0",
                           "layers.6");
}

TensorMap from_timm_mobilenet_v3(const TensorMap& tensors) {
  const auto place = [](int /*stage*/, int /*block*/, int number) {
    return fmt::format("layer{}.", number + 1);
  };
  // Its last stage is one convolution.
  Renamings rules{
      {fmt::format(R"(^(blocks\.{}\.0)\.bn1\.)", count_under(tensors, "blocks.") - 1), "$1.bn."},
      {R"(^conv_head\.)", "head.layers.0.fc."},
      {R"(^classifier\.)", "head.layers.1.fc."}};
  std::ranges::move(inverted_residuals(tensors, place, false), std::back_inserter(rules));
  TensorMap result = with_stem_and_end(tensors, rules, "layer0", "");
  for (auto& [name, tensor] : result) {
    if (name.starts_with("head.") && tensor.dim() == 4) tensor = tensor.flatten(1);
  }
  return result;
}

}  // namespace

std::optional<TensorMap> as_toolbox_classifier(const TensorMap& tensors) {
  // `transformers` puts the model's kind in front of the names if the model has a head.
  const auto has = [&](const std::string& name, const std::string& kinds = "") {
    return tensors.contains(name) ||
           std::ranges::any_of(split(kinds, ' '), [&](std::string_view kind) {
             return tensors.contains(fmt::format("{}.{}", kind, name));
           });
  };
  if (has("conv1.weight") && has("layer1.0.bn1.weight") && has("fc.weight"))
    return classifier_of(tensors, {{R"(^fc\.)", "head.fc."}});
  if (has("embedder.embedder.convolution.weight", "resnet"))
    return from_transformers_resnet(tensors);
  if (has("embeddings.cls_token", "vit deit dinov2") ||
      (has("cls_token") && has("blocks.0.attn.qkv.weight")))
    return from_vision_transformer(tensors);
  if (has("stages.0.blocks.0.conv_dw.weight") ||
      has("encoder.stages.0.layers.0.dwconv.weight", "convnext convnextv2"))
    return from_convnext(tensors);
  if (has("layers.0.blocks.0.attn.relative_position_bias_table")) return from_swin(tensors);
  if (has("encoder.block.0.0.mlp.dwconv.dwconv.weight", "segformer"))
    return from_transformers_segformer(tensors);
  if (!has("conv_stem.weight") || !has("blocks.0.0.conv_dw.weight")) return std::nullopt;
  if (has("conv_head.bias")) return from_timm_mobilenet_v3(tensors);
  return has("blocks.0.0.se.conv_reduce.weight") ? from_timm_efficientnet(tensors)
                                                 : from_timm_mobilenet_v2(tensors);
}

}  // namespace keel
