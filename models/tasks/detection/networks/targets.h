#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "models/ops/boxes/boxes.h"
#include "models/tasks/detection/networks/assigner.h"
#include "models/tasks/detection/networks/image_metas.h"
#include "runtime/config/registry.h"
#include "runtime/data/dataset.h"

namespace keel::detection {

/// What a detector passes to a head's constructor.
struct HeadContext {
  const Registry& registry;
  std::vector<std::int64_t> in_channels;
  const Classes& classes;
  Options train_cfg;
};

/// The S candidates, out of each image's A, that are sampled for the loss.
struct SampledCandidates {
  /// [N, S]: their indices, or undefined if all candidates are chosen.
  at::Tensor places;
  /// [N, S]: what each was assigned. A slot that could not be filled is kExcluded.
  at::Tensor matches;

  /// Picks the sampled entries: [N, A, ...] to [N, S, ...].
  at::Tensor take(const at::Tensor& values) const {
    return places.defined() ? take_each(values, places) : values;
  }
};

class Sampler {
 public:
  static constexpr std::string_view kKind = "sampler";
  using Context = Assigner::Context;

  virtual ~Sampler() = default;

  virtual SampledCandidates choose(const at::Tensor& matches, RandomKey key) const = 0;
  /// What a dense head divides its losses by, given `SampledCandidates::matches`.
  virtual at::Tensor normalizer(const at::Tensor& matches) const = 0;
  /// Whether the objects themselves are added to the proposals.
  virtual bool adds_objects() const { return false; }
};

/// What the sampled candidates should predict. The boxes are [N, S, 4], and the rest [N, S].
struct Targets {
  SampledCandidates sampled;
  at::Tensor priors;
  at::Tensor is_object;
  /// Each candidate's ground-truth box, which is arbitrary unless `is_object`.
  at::Tensor boxes;
  at::Tensor labels;
  /// Each candidate's weight in the class loss: 0 if it is neither object nor background.
  at::Tensor weights;
};

/// A head's `train_cfg`: it assigns objects to candidates, and samples among them.
class TargetBuilder {
 public:
  TargetBuilder(std::unique_ptr<Assigner> assigner, const Options& train_cfg,
                const Registry& registry, const Sampler::Context& use);

  /// The background's label is `classes`.
  Targets build(const Candidates& candidates, const ImageMetas& images, std::int64_t classes,
                RandomKey key) const;

  const Assigner& assigner() const { return *assigner_; }
  at::Tensor normalizer(const Targets& targets) const {
    return sampler_->normalizer(targets.sampled.matches);
  }

 private:
  std::unique_ptr<Assigner> assigner_;
  std::unique_ptr<Sampler> sampler_;
  double object_weight_;
};

void register_samplers(Registry& registry);

}  // namespace keel::detection
