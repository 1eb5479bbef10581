#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>

#include "keel/config.h"
#include "keel/environment.h"

namespace keel {

/// Where a run stands.
struct Status {
  /// The optimizer steps done, out of `max_steps`. `epoch` is the last step's epoch, from 1.
  std::int64_t step = 0;
  std::int64_t max_steps = 0;
  std::int64_t epoch = 0;
  /// Whether the run has reached its end, or a hook has ended it. False after a requested stop.
  bool is_finished = false;
  /// False if a guard undid the last step.
  bool was_committed = true;
  /// The last step's `loss`, `lr` and so on.
  Scalars values{};
  /// The scores of the last validation since this Trainer was made.
  Scalars metrics{};
  /// The run's work folder. Given this path, a `Predictor` loads the newest checkpoint.
  std::filesystem::path work_dir{};
};

enum class Start : std::uint8_t {
  /// Refuses a work folder that holds a run.
  afresh,
  /// From the work folder's newest sound checkpoint, if it has one.
  resume,
};

/// One training run. Any thread may drive it, one at a time, and several Trainers may exist at
/// once.
///
/// Failures are the five kinds of `Error`. The last sound state is saved before an error is thrown,
/// and the run is then over. However the run ends, its threads and its work folder are released.
class Trainer {
 public:
  /// Checks the config and the data, and initialises or resumes the model.
  explicit Trainer(const Config& config, Environment environment = {}, Start start = Start::afresh);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  /// Saves a run that is under way.
  ~Trainer();

  /// Callbacks run between steps, on the thread that drives the run. An exception from a callback
  /// passes unchanged out of `step` or `run`, and the run can go on.
  void on_step(std::function<void(const Status&)> callback);
  void on_validation(std::function<void(const Status&)> callback);

  /// Takes a step, with the validation and the checkpoint that are due after it. Returns whether
  /// there is more to do.
  bool step();
  /// Takes steps until the run is over. A request on `stop` acts like `request_stop`.
  Status run(const std::stop_token& stop = {});

  /// Makes all ranks save and end before their next step or validation batch. Any thread may call
  /// `request_stop` and `status` at any time.
  void request_stop();
  Status status() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace keel
