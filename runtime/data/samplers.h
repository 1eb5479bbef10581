#pragma once

#include "runtime/config/registry.h"
#include "runtime/data/batch_plan.h"

namespace keel {

/// A data loader's `sampler`, which decides the order in which samples are taken.
class DataSampler {
 public:
  static constexpr std::string_view kKind = "data sampler";
  struct Context {
    /// Evaluation must take each sample once, so samplers that do not are refused for it.
    bool is_training;
  };
  virtual ~DataSampler() = default;

  virtual Sampling sampling() const = 0;
};

void register_data_samplers(Registry& registry);

}  // namespace keel
