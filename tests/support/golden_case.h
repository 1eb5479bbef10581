#pragma once

#include <memory>
#include <vector>

#include "runtime/config/load.h"
#include "runtime/core/files.h"
#include "runtime/model/model.h"

namespace keel {

/// The model and the batch of a config in tests/goldens. They are the same on every machine.
struct GoldenCase {
  explicit GoldenCase(const fs::path& config,
                      const Compute& compute = {.dtype = c10::kDouble, .tuned = false});

  ForwardContext context;
  std::vector<Sample> samples;
  std::unique_ptr<Model> model;
  /// The samples as they are collated, and after the batch augmentations of training.
  Fields plain_batch;
  Fields batch;
};

}  // namespace keel
