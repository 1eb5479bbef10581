#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/config/registry.h"
#include "runtime/data/dataset.h"

namespace keel {

/// Thrown where upstream's transform returns None: the sample is sound, but this draw of it is of
/// no use, such as a crop without an object. Training goes on with another, and counts no bad
/// sample.
class RejectedSample : public Error {
 public:
  /// How many samples in a row may be rejected before the pipeline is taken to be at fault.
  static constexpr int kMaxInARow = 100;

  explicit RejectedSample(const std::string& message) : Error(Fault::input, message) {}
};

/// One step of a pipeline. Loader threads call it concurrently.
class Transform {
 public:
  static constexpr std::string_view kKind = "transform";
  struct Context {
    const Registry& registry;
  };

  virtual ~Transform() = default;

  /// Replaces fields rather than writing into them, since they may alias the dataset's memory.
  /// Throws InputError for a sample that it cannot handle.
  virtual void apply(Sample& sample, Random& random) const = 0;
};

/// The transforms that a dataset's `pipeline` key lists.
class Pipeline {
 public:
  Pipeline(const Options& dataset, const Dataset::Context& context);
  Pipeline(const std::vector<Options>& transforms, const Registry& registry);

  /// If a transform rejects the sample, the pipeline starts over with the key's next random
  /// numbers, and passes the rejection on only after ten tries.
  ///
  /// Transforms that mix samples take their partners from `dataset`, whose pipeline this is.
  void apply(Sample& sample, RandomKey key, const Dataset* dataset = nullptr) const;
  /// One try, as a part of another pipeline.
  void apply(Sample& sample, Random& random) const;

  /// Its first transform of that class, or null.
  template <class Kind>
  const Kind* find() const {
    for (const auto& transform : transforms_) {
      if (const auto* found = dynamic_cast<const Kind*>(transform.get())) return found;
    }
    return nullptr;
  }

 private:
  friend class Partners;
  /// Applies the first `count` transforms.
  void apply_first(std::size_t count, Sample& sample, Random& random, const Dataset* dataset) const;

  std::vector<std::unique_ptr<Transform>> transforms_;
};

/// The other samples of a dataset, for a transform such as Mosaic. They are chosen by the sample's
/// own random numbers and kept in no cache, so a resumed run mixes the same ones.
class Partners {
 public:
  enum class Stage : std::uint8_t {
    /// As the dataset opens it, before this pipeline.
    opened,
    /// After the transforms that come before the one that asks.
    transformed,
  };

  Partners(const Dataset& dataset, const Pipeline& pipeline, std::size_t step)
      : dataset_(dataset), pipeline_(pipeline), step_(step) {}

  /// Draws until a sample loads. A bad one is passed over here, and reported when its own turn
  /// comes.
  Sample draw(Stage stage, Random& random) const;

 private:
  const Dataset& dataset_;
  const Pipeline& pipeline_;
  std::size_t step_;
};

}  // namespace keel
