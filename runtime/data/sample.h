#pragma once

#include <any>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/core/random.h"
#include "runtime/core/tensors.h"

namespace keel {

class Partners;

/// One example on its way through a pipeline. Its task decides what the fields are.
struct Sample {
  /// What messages call it: usually its file.
  std::string name;
  Fields fields{};
  Named<std::string> texts{};
  /// What the dataset knows about the sample, for transforms and metrics. It never goes to the
  /// device.
  std::any record{};
  /// What the sample is being read from, such as an open video, until a transform has read it.
  std::any source{};
  /// Its place in the loader's dataset.
  std::int64_t index = 0;
  /// While a transform runs: the other samples that it may mix in, if the dataset offers them.
  const Partners* partners = nullptr;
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
  /// A filler is not part of the step. It only lets a rank take part in SyncBN's collectives.
  bool is_filler = false;
  /// Each sample's `record` and `index`.
  std::vector<std::any> records{};
  std::vector<std::int64_t> indices{};

  std::int64_t size() const { return std::ssize(names); }
};

}  // namespace keel
