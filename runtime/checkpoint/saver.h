#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <optional>

#include "runtime/checkpoint/store.h"

namespace keel {

/// Writes checkpoints in the background, one at a time, and refuses state that is not finite.
///
/// One failed save is a warning, since a disk may be full for a moment. The next is then made in
/// the foreground, and its failure is thrown.
class Saver {
 public:
  enum class Wait : std::uint8_t { no, yes };

  /// `companion` is a file that is made durable before each checkpoint, if it exists.
  Saver(CheckpointStore store, fs::path companion, Log& log);

  /// Saves `step` unless it is saved already, then updates the links and keeps `keep` checkpoints.
  /// It returns once the tensors from `capture` are copied. With Wait::yes it returns once they are
  /// on disk, and throws if the save failed.
  void save(std::int64_t step, const std::function<Checkpoint()>& capture, const Links& links,
            std::int64_t keep, Wait wait_for_it = Wait::no);

  /// Waits for the save in progress, and returns why the latest save failed, if it did.
  const std::optional<Error>& wait();

 private:
  std::optional<Error> publish(const Checkpoint& checkpoint) const;
  void tidy(const Links& links, std::int64_t keep) const;

  CheckpointStore store_;
  fs::path companion_;
  Log& log_;
  std::optional<Error> failure_;
  std::future<std::optional<Error>> pending_;  // Last: its destructor waits for the thread.
};

}  // namespace keel
