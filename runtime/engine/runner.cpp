#include "runtime/engine/runner.h"

#include <csignal>
#include <cstring>

#include "runtime/checkpoint/share.h"
#include "runtime/core/single_threaded.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/trace.h"
#include "runtime/device/preflight.h"
#include "runtime/guards/incident.h"
#include "runtime/session/agreement.h"

namespace keel {

int Runner::run() {
  while (advance()) {
  }
  return stop_signal_;
}

bool Runner::advance() {
  const ThreadCount threads(record_.threads);
  try {
    if (stage_ == Stage::ready) begin();
    for (bool has_stepped = false; has_work();) {
      if (error_ahead_) std::rethrow_exception(error_ahead_);
      stop_signal_ = known_stop_signal();
      if (stop_signal_ != 0) break;
      if (record_.validation_due) {
        validate();
      } else {
        take_step();
        has_stepped = true;
      }
      save_if_requested();
      if (has_stepped && !record_.validation_due && has_work()) return true;
    }
    finish();
  } catch (const std::exception& exception) {
    fail(as_error(exception));
  }
  return false;
}

void Runner::begin() {
  stage_ = Stage::under_way;
  training_->model->train();
  training_->hooks.call(&Hook::before_train, *run_);
  // Before any step leaves a trace, so that a folder with this run in it can always be resumed.
  if (imports_) save_now("import");
  if (training_->guards.may_roll_back()) run_->checkpoint_reason = "start";
  save_if_requested();
}

bool Runner::has_work() const {
  return record_.validation_due || (run_->step < run_->timeline.max_steps && !run_->stop);
}

int Runner::known_stop_signal() const {
  const std::optional<StepAgreement>& latest = training_->step.agreement();
  const bool is_between_steps = latest && !record_.validation_due;
  return is_between_steps && host_.group.size() > 1 ? latest->stop_signal
                                                    : agree_on_step(host_, {}).stop_signal;
}

void Runner::break_off() {
  if (stage_ != Stage::under_way) return;
  stop_signal_ = Host::kStopRequested;
  finish();
}

void Runner::finish() {
  HookList& hooks = training_->hooks;
  stage_ = Stage::broken_off;
  consistent_ = false;  // If this throws, saving has just been tried.
  loader_.reset();
  host_.log.show_status("");
  training_->bad_samples.summarize(host_.log);
  if (stop_signal_ == Host::kStopRequested) {
    host_.log.info("Stopping, as the program asks");
    host_.log.info("{}", save_now("stop"));
  } else if (stop_signal_ != 0) {
    host_.log.info("Stopping on signal {} ({})", stop_signal_, strsignal(stop_signal_));
    host_.log.info("{}", save_now("signal"));
  } else {
    if (in_epoch_) hooks.call(&Hook::after_train_epoch, *run_);
    hooks.call(&Hook::after_train, *run_);
    if (!run_->checkpoint_reason.empty()) save_now(run_->checkpoint_reason);
    if (saver_ && saver_->wait()) throw Error(*saver_->wait());
    stage_ = Stage::finished;
  }
  hooks.call(&Hook::after_run, *run_);
}

void Runner::take_step() {
  Training& training = *training_;
  const Stopwatch clock;
  const std::int64_t step = run_->step + 1;
  if (!std::exchange(in_epoch_, true)) training.hooks.call(&Hook::before_train_epoch, *run_);
  StepReport report{.samples = training.plan.samples_in(step)};
  const std::vector<Batch> batches = ahead_ ? *std::exchange(ahead_, {}) : load(step, report);
  training.hooks.call(&Hook::before_train_iter, *run_, batches);

  const std::optional<Verdict> verdict = attempt(batches, report);
  if (verdict && verdict->action == Action::rollback) {
    roll_back();
    return;
  }
  report.seconds = clock.seconds();
  report.memory = peak_memory(settings_.compute.device);
  finish_step(report);
}

std::vector<Batch> Runner::load(std::int64_t step, StepReport& report) {
  host_.progress.begin(Activity::loading, step);
  const TraceSpan span(TraceSpan::kData);
  const Stopwatch clock;
  if (!loader_) {
    const auto share = [this, plan = training_->plan](std::int64_t at) mutable {
      std::vector<PlannedBatch> batches =
          plan.share(at, host_.group.rank(), host_.group.size(), training_->step.is_in_lockstep());
      for (PlannedBatch& batch : batches) batch.dataset = &training_->dataset_at(at);
      return batches;
    };
    const auto collate = [this](std::span<const Sample> samples, const PlannedBatch& planned) {
      Fields batch = training_->model->collate(samples);
      training_->model->augment_batch(batch, {planned.key, RandomKey(record_.seed), planned.step});
      if (settings_.cuda_graph) training_->model->pad_for_graphs(batch);
      return pin(std::move(batch), settings_.compute.device);
    };
    loader_.emplace(*training_->source.dataset, share, collate, step, run_->timeline.max_steps,
                    training_->source.loader);
  }
  std::vector<Batch> batches = loader_->next();
  report.data_seconds += clock.seconds();
  return batches;
}

void Runner::compute_gradients(std::int64_t step, std::span<const Batch> batches) {
  if (training_->step.has_gradients_of(step)) return;
  host_.progress.begin(Activity::computing, step);
  training_->step.compute_gradients(step, batches, training_->plan);
}

void Runner::work_ahead(std::int64_t step, StepReport& report) {
  if (settings_.compute.device.is_cpu() || !training_->hooks.allow_working_ahead() ||
      step > run_->timeline.max_steps || ahead_ || error_ahead_) {
    return;
  }
  try {
    ahead_ = load(step, report);
    compute_gradients(step, *ahead_);
  } catch (const std::exception&) {
    // The other ranks may wait in a collective that this one has missed, so it enters no more.
    error_ahead_ = std::current_exception();
  }
}

void Runner::charge_bad_samples(const StepAgreement& agreement) {
  for (const BadSample& bad : agreement.bad_samples) training_->bad_samples.charge(bad, host_.log);
}

std::optional<Verdict> Runner::attempt(std::span<const Batch> batches, StepReport& report) {
  TrainStep& transaction = training_->step;
  Guards& guards = training_->guards;
  const std::int64_t step = run_->step + 1;
  const double lr_factor = guards.rollbacks().lr_factor;
  report.rates = transaction.rates(step, lr_factor);
  if (guards.rollbacks().steps.contains(step)) {
    charge_bad_samples(agree_on_step(host_, batches));
    return std::nullopt;
  }

  compute_gradients(step, batches);
  charge_bad_samples(*transaction.agreement());
  training_->hooks.call(&Hook::before_optimizer_step, *run_, transaction.parameters());

  // A second round, with no limits, commits a step that was only warned about.
  std::optional<Verdict> verdict;
  for (Limits limits = guards.limits(step);; limits = {}) {
    consistent_ = false;
    transaction.commit_within(limits, step, lr_factor);
    work_ahead(step + 1, report);
    const StepOutcome outcome = transaction.outcome();
    report.values = outcome.values;
    report.committed = outcome.committed;
    if (outcome.committed) break;
    consistent_ = true;
    if (!outcome.is_whole) {
      host_.group.check();
      throw PeerError("step {}: a sum over the ranks ended without all of them", step);
    }
    if (error_ahead_ && host_.group.size() > 1) std::rethrow_exception(error_ahead_);

    if (transaction.absorb_overflow(report.values)) {
      host_.log.info("Step {} overflowed fp16 and is skipped; the loss scale is now {}", step,
                     transaction.loss_scale());
      return std::nullopt;
    }
    verdict = guards.judge(step, report.values, outcome.statistics_finite);
    if (verdict) report_incident(*verdict, batches, report);
    if (verdict && verdict->action != Action::warn) return verdict;
    compute_gradients(step, batches);
  }
  guards.accept(step, report.values);
  return verdict;
}

void Runner::report_incident(const Verdict& verdict, std::span<const Batch> batches,
                             const StepReport& report) {
  Training& training = *training_;
  const std::int64_t step = run_->step + 1;
  Incident incident{verdict,
                    {{"epoch", run_->timeline.epoch_of(step)},
                     {"values", scalars_to_json(report.values)},
                     {"rates", scalars_to_json(report.rates)},
                     {"history", training.guards.history(20)}},
                    batches,
                    [&](const Batch& batch) { return training.step.context_for(step, batch); },
                    {config_text_,
                     training.data,
                     training.model->weights(),
                     {},
                     step,
                     training.step.loss_scale(),
                     record_.threads,
                     {}}};
  const std::string findings =
      investigate(std::move(incident), *training.model, host_.group, folder_.incidents());
  const std::string message =
      fmt::format("step {}: {}\n{}{}", step, verdict.symptom, findings,
                  verdict.escalation.empty() ? "" : "\n" + verdict.escalation + ".");
  if (verdict.action == Action::halt) throw NumericalError("{}", message);
  host_.log.warn("{}{}", message, verdict.action == Action::skip ? "\nThe step is skipped." : "");
}

void Runner::finish_step(const StepReport& report) {
  consistent_ = false;
  const std::int64_t step = ++run_->step;
  run_->epoch = run_->timeline.epoch_of(step);
  const bool is_due = step % settings_.verify_interval == 0 || step == run_->timeline.max_steps;
  if (is_due && !error_ahead_) {
    require_same_weights(training_->model->weights(), step, host_.group);
  }
  host_.progress.begin(Activity::running_hooks, step);
  training_->hooks.call(&Hook::after_train_iter, *run_, report);
  if (run_->timeline.by_epoch && run_->timeline.ends_epoch(step)) {
    training_->hooks.call(&Hook::after_train_epoch, *run_);
    in_epoch_ = false;
  }
  record_.validation_due = training_->validator && training_->loop.validates_after(step);
  consistent_ = true;
}

void Runner::validate() {
  const auto metrics = training_->validator->run(Phase::val, *run_, training_->hooks);
  if (!metrics) return;
  training_->step.record_validation(run_->step, *metrics);
  record_.validation_due = false;
}

void Runner::roll_back() {
  std::optional<LoadedCheckpoint> target;
  if (saver_) {
    saver_->wait();
    target = folder_.checkpoints().newest_sound(host_.log);
  }
  target = share_checkpoint(std::move(target), 0, host_.group);
  if (!target) throw NumericalError("there is no checkpoint to roll back to");
  const std::int64_t faulty = run_->step + 1;
  const Guards::Rollbacks rollbacks = training_->guards.rollbacks();
  consistent_ = false;
  loader_.reset();
  ahead_.reset();
  error_ahead_ = nullptr;
  restore(*target);
  training_->guards.set_rollbacks(rollbacks);
  in_epoch_ = false;
  consistent_ = true;
  host_.log.warn(
      "rolled back to step {}; the batch of step {} will be passed over, and the "
      "learning rate is {} times the schedule's",
      run_->step, faulty, rollbacks.lr_factor);
}

void Runner::save_if_requested() {
  const std::string reason = std::exchange(run_->checkpoint_reason, {});
  if (reason.empty() || !saver_) return;
  host_.progress.begin(Activity::saving, run_->step);
  const TraceSpan span("saving");
  consistent_ = false;  // If this throws, saving has just been tried.
  saver_->save(run_->step, [&] { return capture(reason); }, run_->links, run_->checkpoints_kept);
  consistent_ = true;
}

std::string Runner::save_now(const std::string& reason) {
  if (!saver_) return {};
  host_.progress.begin(Activity::saving, run_->step);
  saver_->save(
      run_->step, [&] { return capture(reason); }, run_->links, run_->checkpoints_kept,
      Saver::Wait::yes);
  return fmt::format("The run is saved after step {}, and --resume continues it.", run_->step);
}

void Runner::fail(const Error& error) {
  stage_ = Stage::broken_off;
  host_.log.show_status("");
  std::string message = error.what();
  // A failure before the first step leaves nothing worth keeping, and the folder free for a retry.
  const bool worth_saving = run_->step > 0 || error.fault() == Fault::numerical;
  if (saver_ && consistent_ && worth_saving) {
    try {
      message += "\n" + save_now(Checkpoint::kSavedAtHalt);
    } catch (const std::exception& exception) {
      message += fmt::format("\nAlso, {}", as_error(exception).what());
    }
  }
  host_.log.note_in_file("error: " + message);
  const Error explained(error.fault(), message);
  training_->hooks.call(&Hook::after_failure, *run_, explained);
  throw Error(explained);
}

}  // namespace keel
