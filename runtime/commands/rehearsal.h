#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "runtime/model/model.h"

namespace keel {

/// For `trainer check`: does to the samples of one dataset what a run would do after loading them.
class Rehearsal {
 public:
  Rehearsal(Model& model, bool is_training, std::int64_t batch_size)
      : model_(model), is_training_(is_training), batch_size_(batch_size) {}

  /// Gives the sample its targets, and batches it with the first one. Threads call it concurrently.
  /// It throws what would make the sample a bad one.
  void add(Sample& sample);

  /// Sends the first sample forward through the model. Throws InputError for whatever would have
  /// ended a run, here or in `add`.
  void finish(const Compute& compute);

 private:
  Model& model_;
  bool is_training_;
  std::int64_t batch_size_;
  std::mutex mutex_;
  std::optional<Sample> first_;
  std::string failure_;
};

}  // namespace keel
