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
  Options test_cfg;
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
  /// The most positives that it takes from one image, if there is a limit.
  virtual std::optional<std::int64_t> most_objects() const { return std::nullopt; }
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

  /// Only the first `count` candidates of each image, once those with an object are put first.
  Targets objects_first(std::int64_t count) const;
};

/// How many slots the true entries along the last dimension of `flags` need, which is at least one.
/// On an accelerator it is `most`, so that the host need not wait, unless it must be `exact`.
std::int64_t slots_needed(const at::Tensor& flags, std::int64_t most, bool exact = false);
/// The first `count` places along the last dimension of `flags`, once the true ones are put first.
at::Tensor true_first(const at::Tensor& flags, std::int64_t count);

/// A head's `train_cfg`: it assigns objects to candidates, and samples among them.
class TargetBuilder {
 public:
  TargetBuilder(std::unique_ptr<Assigner> assigner, const Options& train_cfg,
                const Sampler::Context& use);

  /// The background's label is `classes`.
  Targets build(const Candidates& candidates, const ImageMetas& images, std::int64_t classes,
                RandomKey key) const;

  const Assigner& assigner() const { return *assigner_; }
  /// The most of one image's `targets` that can have an object.
  std::int64_t most_objects(const Targets& targets, const ImageMetas& images) const;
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
