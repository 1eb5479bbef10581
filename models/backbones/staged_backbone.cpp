#include "models/backbones/staged_backbone.h"

#include <algorithm>
#include <span>

#include "runtime/model/recompute.h"

namespace keel {

StagedBackbone::StagedBackbone(const Options& options, const Context& context, InitConfig init,
                               bool norm_eval)
    : init_(std::move(init)),
      norm_eval_(options.get_or("norm_eval", norm_eval)),
      with_cp_(options.get_or("with_cp", false)) {
  read_backbone_basics(options, context, init_);
}

void StagedBackbone::choose_outputs(const Options& options, std::vector<std::int64_t> fallback) {
  const auto count = static_cast<double>(stages_.size());
  const auto indices = options.one_or_many("out_indices", std::move(fallback), {-count, count - 1});
  if (indices.empty()) options.fail("out_indices", "is empty");
  for (const std::int64_t index : indices) {
    if (index >= stage_count()) options.fail_missing("out_indices");
    stages_[(index + stage_count()) % stage_count()].is_output = true;
  }
}

void StagedBackbone::normalize_outputs(const NormConfig& norm) {
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    if (!stages_[i].is_output) continue;
    stages_[i].norm = adopt(fmt::format("norm{}", i), FeatureNorm::make(stages_[i].channels, norm));
  }
}

std::int64_t StagedBackbone::read_frozen(const Options& options, std::int64_t fallback,
                                         std::int64_t most) {
  return options.get_or("frozen_stages", fallback, {-1, static_cast<double>(most)});
}

void StagedBackbone::freeze_layer(Layer& layer) {
  layer.freeze();
  frozen_.push_back(&layer);
}

void StagedBackbone::freeze_stages(std::int64_t count) {
  if (count <= 0) return;
  for (const auto& step : std::span(steps_).first(stages_[count - 1].end)) freeze_layer(*step);
}

void StagedBackbone::freeze_output_norms(std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    if (stages_[i].norm) freeze_layer(*stages_[i].norm);
  }
}

void StagedBackbone::train(bool on) {
  Backbone::train(on);
  keep_evaluating(*this, frozen_, norm_eval_);
}

std::vector<std::int64_t> StagedBackbone::out_channels() const {
  std::vector<std::int64_t> channels;
  for (const Stage& stage : stages_) {
    if (stage.is_output) channels.push_back(stage.channels);
  }
  return channels;
}

Features StagedBackbone::forward(const at::Tensor& images, const ForwardContext& context) const {
  const ForwardContext inner = context.recomputing_if(with_cp_);
  Features features;
  at::Tensor maps = images;
  for (std::size_t step = 0; const Stage& stage : stages_) {
    for (; step < stage.end; ++step) maps = run_block(*steps_[step], maps, inner);
    if (!stage.is_output) continue;
    const at::Tensor output = output_of(maps);
    features.push_back(
        (stage.norm ? stage.norm->forward(output, context, {}) : output).to(context.compute.dtype));
  }
  return features;
}

std::int64_t round_channels(double channels, std::int64_t divisor) {
  const auto half_up = static_cast<std::int64_t>(channels + static_cast<double>(divisor) / 2);
  const std::int64_t nearest = std::max(half_up / divisor * divisor, divisor);
  return static_cast<double>(nearest) < 0.9 * channels ? nearest + divisor : nearest;
}

std::vector<std::int64_t> read_per_stage(const Options& options, std::string_view key,
                                         std::vector<std::int64_t> fallback, std::size_t stages,
                                         const Bounds& bounds) {
  if (fallback.size() < stages && !options.has(key)) options.fail_missing(key);
  fallback.resize(stages);
  return options.tuple(key, std::move(fallback), bounds);
}

bool has_own_architecture(const Options& options) {
  const Node* node = options.take("arch");
  return node && node->get_if<Node::Map>();
}

}  // namespace keel
