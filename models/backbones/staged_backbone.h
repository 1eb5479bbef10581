#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/nn/feature_norm.h"
#include "models/nn/init_config.h"
#include "models/nn/map_layer.h"
#include "runtime/core/text.h"

namespace keel {

/// A backbone that is one chain of layers, cut into the stages that `out_indices` counts.
///
/// A subclass adds its layers under upstream's names, hands each to `chain`, and ends each stage.
class StagedBackbone : public Backbone {
 public:
  std::vector<std::int64_t> out_channels() const override;
  Features forward(const at::Tensor& images, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  /// Frozen layers, and under `norm_eval` all BatchNorm, stay in evaluation mode.
  void train(bool on = true) override;

 protected:
  static constexpr const char* kKaiming = "{type: Kaiming, layer: Conv2d}";

  /// Reads `in_channels`, `pretrained`, `norm_eval` and `with_cp`.
  StagedBackbone(const Options& options, const Context& context, InitConfig init,
                 bool norm_eval = false);

  /// Appends a layer, which is already a descendant, to the chain.
  template <class Step>
  std::shared_ptr<Step> chain(std::shared_ptr<Step> step) {
    steps_.push_back(step);
    return step;
  }
  void end_stage(std::int64_t channels) { stages_.emplace_back(steps_.size(), channels); }
  std::int64_t stage_count() const { return std::ssize(stages_); }

  /// Reads `out_indices`, once all stages have ended. A negative one counts from the end.
  void choose_outputs(const Options& options, std::vector<std::int64_t> fallback);
  /// Adds a normalisation, named "norm" and the stage's number, to each chosen output.
  void normalize_outputs(const NormConfig& norm);

  /// Reads `frozen_stages`, which is at most `most`.
  static std::int64_t read_frozen(const Options& options, std::int64_t fallback, std::int64_t most);
  void freeze_layer(Layer& layer);
  /// Freezes every layer up to the end of the first `count` stages.
  void freeze_stages(std::int64_t count);
  /// Freezes the normalisation of those of the first `count` stages that have one.
  void freeze_output_norms(std::int64_t count);

  /// What a stage gives to the neck, before its normalisation.
  virtual at::Tensor output_of(const at::Tensor& maps) const { return maps; }
  InitConfig& init() { return init_; }

 private:
  struct Stage {
    std::size_t end;
    std::int64_t channels;
    bool is_output = false;
    std::shared_ptr<FeatureNorm> norm{};
  };

  InitConfig init_;
  bool norm_eval_;
  bool with_cp_;
  std::vector<std::shared_ptr<MapLayer>> steps_;
  std::vector<Stage> stages_;
  std::vector<Layer*> frozen_;
};

/// Rounds a number of channels to a multiple of `divisor`, and never down by more than a tenth.
std::int64_t round_channels(double channels, std::int64_t divisor = 8);

/// A list of numbers with one for each of `stages` stages.
std::vector<std::int64_t> read_per_stage(const Options& options, std::string_view key,
                                         std::vector<std::int64_t> fallback, std::size_t stages,
                                         const Bounds& bounds);

/// Whether `arch` spells out an architecture, and does not name one.
bool has_own_architecture(const Options& options);

/// The architecture that `arch` names. Each key of `known` lists one's names, with spaces between.
/// Without a `fallback`, the key is required.
template <class Architecture>
Architecture read_named_architecture(const Options& options, const Named<Architecture>& known,
                                     std::string_view fallback) {
  Named<Architecture> by_name;
  for (const auto& [names, architecture] : known) {
    for (const std::string_view name : split(names, ' ')) by_name[name] = architecture;
  }
  if (fallback.empty() && !options.has("arch")) options.fail_missing("arch");
  return options.choice("arch", by_name, fallback.empty() ? Architecture{} : by_name.at(fallback));
}

}  // namespace keel
