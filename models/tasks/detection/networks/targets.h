#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "models/tasks/detection/networks/image_metas.h"
#include "models/ops/boxes/boxes.h"
#include "runtime/config/registry.h"
#include "runtime/data/dataset.h"

namespace keel::detection {

/// What a detector tells a head that learns from its maps.
struct HeadContext {
  const Registry& registry;
  std::vector<std::int64_t> in_channels;
  const Classes& classes;
  Options train_cfg;
};

/// The S of each image's A candidates that a step learns from.
struct SampledCandidates {
  /// [N, S], or undefined if all are chosen.
  at::Tensor places;
  /// [N, S]. A place that nothing was left for is kExcluded.
  at::Tensor matches;

  /// [N, A, ...] to [N, S, ...].
  at::Tensor take(const at::Tensor& values) const {
    return places.defined() ? take_each(values, places) : values;
  }
};

class Sampler {
 public:
  static constexpr std::string_view kKind = "sampler";
  struct Context {
    /// Whether the candidates are proposals, to which the objects themselves can be added.
    bool for_proposals;
  };

  virtual ~Sampler() = default;

  virtual SampledCandidates choose(const at::Tensor& matches, RandomKey key) const = 0;
  /// What a dense head divides its losses by, given `SampledCandidates::matches`.
  virtual at::Tensor normalizer(const at::Tensor& matches) const = 0;
  virtual bool adds_objects() const { return false; }
};

/// What the chosen candidates should say. All are [N, S] but the boxes.
struct Targets {
  SampledCandidates choice;
  at::Tensor priors;
  at::Tensor is_object;
  /// The box of a candidate that is no object is arbitrary.
  at::Tensor boxes;
  at::Tensor labels;
  /// Of each candidate in the class loss: 0 if it is neither object nor background.
  at::Tensor weights;
};

/// A head's `train_cfg`: it matches candidates with objects, and chooses among them.
class TargetBuilder {
 public:
  TargetBuilder(const Options& options, const Registry& registry, const Sampler::Context& use);

  /// For `candidates` [N, A, 4] that are `usable` [N, A]. The background's label is `classes`.
  Targets teach(at::Tensor candidates, const at::Tensor& usable, const ImageMetas& images,
                std::int64_t classes, RandomKey key) const;
  const MatchingRules& rules() const { return rules_; }
  at::Tensor normalizer(const Targets& targets) const {
    return sampler_->normalizer(targets.choice.matches);
  }

 private:
  MatchingRules rules_;
  std::unique_ptr<Sampler> sampler_;
  double object_weight_;
};

void register_samplers(Registry& registry);

}  // namespace keel::detection
