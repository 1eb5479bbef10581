#pragma once

#include "runtime/dist/collectives.h"
#include "runtime/dist/watchdog.h"

namespace keel {

/// A job that Keel connects itself, through Gloo and NCCL, and that a Watchdog looks after.
class C10dGroup final : public Collectives {
 public:
  C10dGroup(const Meeting& meeting, Watchdog& watchdog, Progress& progress);

  void attach(c10::Device device) override;
  void check() const override { watchdog_.check(); }

  /// Waits for every rank to have done its work, and closes the connections between GPUs.
  void leave();

 private:
  Error explain(const std::string& failure) override { return watchdog_.explain(failure); }
  Work start(const std::function<Work()>& call) override;
  void await(const Work& work) override;

  Meeting meeting_;
  Watchdog& watchdog_;
  Progress& progress_;
};

}  // namespace keel
