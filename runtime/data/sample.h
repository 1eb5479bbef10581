#pragma once

#include <any>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/core/random.h"
#include "runtime/core/tensors.h"

namespace keel {

/// One example on its way through a pipeline. Its task decides what the fields are.
struct Sample {
  /// What messages call it: usually its file.
  std::string name;
  Fields fields{};
  Named<std::string> texts{};
  /// What its dataset knows of it, for transforms and metrics. It never goes to the device.
  std::any record{};
  /// What it is being read from, such as an open video, until a transform has read it.
  std::any source{};
  /// Its place in the loader's dataset.
  std::int64_t index = 0;
};

struct BadSample {
  std::string name;
  std::string reason;
};

/// One micro-batch, collated.
struct Batch {
  Fields fields{};
  std::vector<std::string> names{};
  /// Its place among the micro-batches of its step, over all ranks.
  std::int64_t number = 0;
  /// The source of every random draw in its forward pass.
  RandomKey key{};
  /// Samples that could not be loaded, and that others stand in for.
  std::vector<BadSample> replaced{};
  /// It is no part of the step, and only lets a rank take part in the collectives of SyncBN.
  bool is_filler = false;
  /// Each sample's `record` and `index`.
  std::vector<std::any> records{};
  std::vector<std::int64_t> indices{};

  std::int64_t size() const { return std::ssize(names); }
};

}  // namespace keel
