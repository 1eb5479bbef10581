#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "runtime/checkpoint/saver.h"
#include "runtime/engine/training.h"
#include "runtime/session/metrics_file.h"
#include "runtime/session/resume.h"

namespace keel {

/// Trains the model of one config. runner_start.cpp sets a run up, and runner.cpp is its loop.
class Runner {
 public:
  /// Checks everything that can be checked before the first step, then initialises or resumes.
  Runner(Node config, const Host& host, ResumeRequest resume = {});

  /// Takes a step, with the validation and the checkpoint that are due after it. Returns false once
  /// the run is over: at its end, or saved because a stop was asked for. Before an Error is thrown,
  /// the last sound state is saved.
  bool advance();
  /// Advances until the run is over. Returns the signal that stopped it, or 0.
  int run();
  /// Saves and ends a run that is under way, without a word to the other ranks.
  void break_off();

  void add_hook(std::unique_ptr<Hook> hook) { training_->hooks.append(std::move(hook)); }
  const Run& state() const { return *run_; }
  bool is_finished() const { return stage_ == Stage::finished; }

 private:
  enum class Stage : std::uint8_t { ready, under_way, finished, broken_off };

  /// Refuses a config or data with which the run cannot go on as it was meant to. Returns whether
  /// the schedule changes.
  bool review_config(const LoadedCheckpoint& start, const Node& resolved, bool allow_changes) const;
  void start_afresh();
  /// All ranks must call it.
  LoadedCheckpoint import_start(const PythonCheckpoint& file, bool allow_changes);
  /// The leader's part in the start of a run: the log, the config's record and the saver.
  void open_folder(const std::string& expendable_config);
  void restore(const LoadedCheckpoint& loaded);
  Checkpoint capture(const std::string& reason);
  void announce() const;
  void announce_rate();
  void check_disk() const;

  void begin();
  bool has_work() const;
  void finish();
  void take_step();
  /// The signal that asks all ranks to stop, as far as they know by now.
  int known_stop_signal() const;
  void charge_bad_samples(const StepAgreement& agreement);
  std::vector<Batch> load(std::int64_t step, StepReport& report);
  void compute_gradients(std::int64_t step, std::span<const Batch> batches);
  /// Queues the passes of `step`, so that an accelerator is busy while the one before is judged.
  void work_ahead(std::int64_t step, StepReport& report);
  /// Computes the step, and commits it unless the guards object. Returns their verdict.
  std::optional<Verdict> attempt(std::span<const Batch> batches, StepReport& report);
  /// Investigates, and warns or halts.
  void report_incident(const Verdict& verdict, std::span<const Batch> batches,
                       const StepReport& report);
  void finish_step(const StepReport& report);
  void validate();
  void roll_back();

  void save_if_requested();
  /// Saves and waits. Returns the line that tells the user where the run stands.
  std::string save_now(const std::string& reason);
  [[noreturn]] void fail(const Error& error);

  Host host_;
  Node config_;
  Options options_;
  Settings settings_;
  WorkFolder folder_;
  RunRecord record_;
  Process::Claim process_;
  std::optional<Training> training_;
  std::string config_text_;

  MetricsFile metrics_;
  std::optional<Run> run_;
  std::optional<Saver> saver_;  // The leader's alone.
  std::optional<Loader> loader_;
  /// The batches that `work_ahead` loaded, and any error that it met, which is thrown once the step
  /// before is done.
  std::optional<std::vector<Batch>> ahead_;
  std::exception_ptr error_ahead_;
  Stage stage_ = Stage::ready;
  bool in_epoch_ = false;
  /// Whether the run starts from a Python checkpoint, and so has none of its own yet.
  bool imports_ = false;
  /// False while the state is between two steps' and must not be saved.
  bool consistent_ = true;
  int stop_signal_ = 0;
};

}  // namespace keel
