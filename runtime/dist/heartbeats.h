#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/json.h"

namespace keel {

/// What a rank says about itself, a few times a second. Most of it is its Progress.
struct Beat {
  std::int64_t number = 0;
  std::string activity{};
  std::int64_t changes = 0;
  std::int64_t collectives = 0;
  bool waiting = false;
  bool ended = false;
  /// What ended it, if it failed.
  std::optional<Error> fault{};

  Json to_json() const;
  static Beat from_json(const Json& json);
};

/// Tells from the beats of all ranks which is dead and which is only slow. It measures time as the
/// sum of what `observe` is told, so a job that was suspended as a whole has lost nobody.
class Heartbeats {
 public:
  /// `hosts` has each rank's machine.
  explicit Heartbeats(const std::vector<std::string>& hosts);

  /// Takes every rank's latest beat, `seconds` after the last call.
  void observe(const std::vector<Beat>& beats, double seconds);

  /// The fault that a rank reports, or else the loss of the ranks that have been silent for
  /// `patience` seconds.
  std::optional<Error> fault(double patience) const;

  /// The time since any rank made progress, and which rank is holding up the others.
  double idle_seconds() const { return idle_seconds_; }
  std::string straggler() const;

  /// Whether every rank has ended or has been silent for `patience` seconds.
  bool all_gone(double patience) const;

 private:
  struct Rank {
    std::string name;
    Beat beat{};
    double silent_seconds = 0;
  };

  std::vector<Rank> ranks_;
  double idle_seconds_ = 0;
};

}  // namespace keel
