#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/config/registry.h"
#include "runtime/data/sample.h"

namespace keel {

/// One step of a pipeline. Loader threads call it concurrently.
class Transform {
 public:
  static constexpr std::string_view kKind = "transform";
  using Context = NoContext;

  virtual ~Transform() = default;

  /// Replaces fields rather than writing into them, since they may alias the dataset's memory.
  /// Throws InputError for a sample that it cannot handle.
  virtual void apply(Sample& sample, Random& random) const = 0;
};

/// The transforms that a dataset's `pipeline` key lists.
class Pipeline {
 public:
  Pipeline(const Options& dataset, const Registry& registry);
  void apply(Sample& sample, RandomKey key) const;

 private:
  std::vector<std::unique_ptr<Transform>> transforms_;
};

}  // namespace keel
