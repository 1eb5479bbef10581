#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/core/log.h"
#include "runtime/dist/heartbeats.h"
#include "runtime/dist/progress.h"
#include "runtime/dist/rendezvous.h"

namespace keel {

/// Exchanges heartbeats through the store, and reaches a verdict when the job has failed. Every
/// rank has one, so it works under any launcher, and all name the same fault.
class Watchdog {
 public:
  /// Must end the process. It is called, on another thread, if the run has not ended itself some
  /// seconds after a verdict.
  using GiveUp = std::function<void(const Error&)>;

  Watchdog(Job job, const Meeting& meeting, const Progress& progress, Log& log, GiveUp give_up);

  /// Throws the verdict, if there is one.
  void check() const;

  /// Has `action` called on another thread at the verdict, to free a rank that waits for a GPU.
  void on_verdict(std::function<void()> action);

  /// For a collective that failed with `symptom`: waits a moment to learn whose fault that is.
  Error explain(const std::string& symptom);

  /// Tells the others how this rank ends, and gives them a moment to hear it.
  void conclude(const std::optional<Error>& fault);

 private:
  void beat(const std::stop_token& stop);
  void supervise(const std::stop_token& stop);
  /// These need the lock.
  Beat own_beat();
  void judge();
  void decide(const Error& verdict);

  Job job_;
  StoreClient::Pointer store_;
  const Progress& progress_;
  Log& log_;
  GiveUp give_up_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Heartbeats heartbeats_;
  Beat own_;
  bool suspicious_ = false;
  bool warned_ = false;
  bool all_gone_ = false;
  double unanswered_seconds_ = 0;
  std::optional<Error> verdict_;
  std::function<void()> on_verdict_;

  // `beating_` blocks if the link is cut, so it must be joined while `supervising_` still runs.
  std::jthread supervising_;
  std::jthread beating_;
};

}  // namespace keel
