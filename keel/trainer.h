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
  /// The steps done, of `max_steps`, and the epoch of the last, from 1.
  std::int64_t step = 0;
  std::int64_t max_steps = 0;
  std::int64_t epoch = 0;
  /// Whether the run has reached its end, or a hook's. A stopped one has not.
  bool is_finished = false;
  /// False if a guard undid the last step.
  bool was_committed = true;
  /// The last step's `loss`, `lr` and so on.
  Scalars values{};
  /// The scores of the last validation since this Trainer was made.
  Scalars metrics{};
  /// A `Predictor` takes it for its newest checkpoint.
  std::filesystem::path work_dir{};
};

enum class Start : std::uint8_t {
  /// Refuses a work folder that holds a run.
  afresh,
  /// From the work folder's newest sound checkpoint, if it has one.
  resume,
};

/// One run of training. Any thread may drive it, one at a time, and several may live at once.
///
/// Failures are the five kinds of `Error`. The last sound state is saved before one leaves, and
/// the run is then over. Once it is over in any way, its threads and its work folder are free.
class Trainer {
 public:
  /// Checks the config and the data, and initialises or resumes the model.
  explicit Trainer(const Config& config, Environment environment = {}, Start start = Start::afresh);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  /// Saves a run that is under way.
  ~Trainer();

  /// They are called between steps, on the driving thread. What they throw leaves `step` or `run`
  /// as it is, and the run can go on.
  void on_step(std::function<void(const Status&)> callback);
  void on_validation(std::function<void(const Status&)> callback);

  /// Takes a step, with the validation and the checkpoint that are due after it. Returns whether
  /// there is more to do.
  bool step();
  /// Steps until the run is over, or until `stop` asks what `request_stop` does.
  Status run(const std::stop_token& stop = {});

  /// The run saves and ends before its next step or batch of validation, on all ranks. Any thread
  /// may call these two at any time.
  void request_stop();
  Status status() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace keel
