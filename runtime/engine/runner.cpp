#include "runtime/engine/runner.h"

#include <csignal>
#include <cstring>

#include "runtime/core/stopwatch.h"
#include "runtime/guards/incident.h"

namespace keel {

int Runner::run() {
  HookList& hooks = training_->hooks;
  try {
    training_->model->train();
    hooks.call(&Hook::before_train, *run_);
    if (training_->guards.may_roll_back()) run_->checkpoint_reason = "start";
    save_if_requested();
    loop();
  } catch (const std::exception& exception) {
    fail(as_error(exception));
  }
  loader_.reset();
  host_.log.show_status("");
  training_->bad_samples.summarize(host_.log);
  if (stop_signal_ != 0) {
    host_.log.info("Stopping on signal {} ({})", stop_signal_, strsignal(stop_signal_));
    host_.log.info("{}", save_now("signal"));
  } else {
    if (in_epoch_) hooks.call(&Hook::after_train_epoch, *run_);
    hooks.call(&Hook::after_train, *run_);
    if (!run_->checkpoint_reason.empty()) save_now(run_->checkpoint_reason);
    if (saver_ && saver_->wait()) throw Error(*saver_->wait());
  }
  hooks.call(&Hook::after_run, *run_);
  return stop_signal_;
}

void Runner::loop() {
  while (record_.validation_due || (run_->step < run_->timeline.max_steps && !run_->stop)) {
    stop_signal_ = agreed_stop_signal(host_.group);
    if (stop_signal_ != 0) return;
    if (record_.validation_due) {
      validate();
    } else {
      take_step();
    }
    save_if_requested();
  }
}

void Runner::take_step() {
  Training& training = *training_;
  const Stopwatch clock;
  if (!std::exchange(in_epoch_, true)) training.hooks.call(&Hook::before_train_epoch, *run_);
  if (!loader_) {
    const auto share = [plan = training.plan, &group = host_.group](std::int64_t step) mutable {
      return plan.share(step, group.rank(), group.size());
    };
    const auto collate = [&](auto samples) { return training.model->collate(samples); };
    loader_.emplace(*training.source.dataset, share, collate, run_->step + 1,
                    run_->timeline.max_steps, training.source.loader);
  }
  const std::vector<Batch> batches = loader_->next();
  charge_bad_samples(batches);

  StepReport report{.samples = training.plan.samples_in(run_->step + 1),
                    .data_seconds = clock.seconds()};
  training.hooks.call(&Hook::before_train_iter, *run_, batches);
  const std::optional<Verdict> verdict = attempt(batches, report);
  if (verdict && verdict->action == Action::rollback) {
    roll_back();
    return;
  }
  report.seconds = clock.seconds();
  finish_step(report);
}

void Runner::charge_bad_samples(std::span<const Batch> batches) {
  Json own = Json::array();
  for (const Batch& batch : batches) {
    for (const BadSample& bad : batch.replaced) own.push_back(Json::array({bad.name, bad.reason}));
  }
  for (const Json& share : host_.group.gather(own)) {
    for (const Json& bad : share) training_->bad_samples.charge({bad[0], bad[1]}, host_.log);
  }
}

std::optional<Verdict> Runner::attempt(std::span<const Batch> batches, StepReport& report) {
  TrainStep& transaction = training_->step;
  Guards& guards = training_->guards;
  const std::int64_t step = run_->step + 1;
  const double lr_factor = guards.rollbacks().lr_factor;
  report.rates = transaction.rates(step, lr_factor);
  if (guards.rollbacks().steps.contains(step)) return std::nullopt;

  report.values =
      transaction.compute_gradients(step, batches, training_->plan.micro_batches_in(step));
  training_->hooks.call(&Hook::before_optimizer_step, *run_, transaction.parameters());
  report.values["grad_norm"] = transaction.gradient_norm();
  if (transaction.absorb_overflow(report.values)) {
    host_.log.info("Step {} overflowed fp16 and is skipped; the loss scale is now {}", step,
                   transaction.loss_scale());
    return std::nullopt;
  }

  auto verdict = guards.judge(step, report.values, transaction.statistics_are_finite());
  if (verdict) {
    const std::string message = describe_incident(*verdict, batches, report);
    if (verdict->action == Action::halt) throw NumericalError("{}", message);
    host_.log.warn("{}{}", message,
                   verdict->action == Action::skip ? "\nThe step is skipped." : "");
    if (verdict->action != Action::warn) return verdict;
  }
  consistent_ = false;
  transaction.commit(step, report.values.at("grad_norm"), lr_factor);
  guards.accept(step, report.values);
  report.committed = true;
  return verdict;
}

std::string Runner::describe_incident(const Verdict& verdict, std::span<const Batch> batches,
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
  return fmt::format("step {}: {}\n{}{}", step, verdict.symptom, findings,
                     verdict.escalation.empty() ? "" : "\n" + verdict.escalation + ".");
}

void Runner::finish_step(const StepReport& report) {
  consistent_ = false;
  const std::int64_t step = ++run_->step;
  run_->epoch = run_->timeline.epoch_of(step);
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
  if (saver_) saver_->wait();
  const auto target = find_start(folder_, {.enabled = true}, host_);
  if (!target) throw NumericalError("there is no checkpoint to roll back to");
  const std::int64_t faulty = run_->step + 1;
  const Guards::Rollbacks rollbacks = training_->guards.rollbacks();
  consistent_ = false;
  loader_.reset();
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
  consistent_ = false;  // If this throws, saving has just been tried.
  saver_->save(run_->step, [&] { return capture(reason); }, run_->links, run_->checkpoints_kept);
  consistent_ = true;
}

std::string Runner::save_now(const std::string& reason) {
  if (!saver_) return {};
  saver_->save(
      run_->step, [&] { return capture(reason); }, run_->links, run_->checkpoints_kept,
      Saver::Wait::yes);
  return fmt::format("The run is saved after step {}, and --resume continues it.", run_->step);
}

void Runner::fail(const Error& error) {
  loader_.reset();
  host_.log.show_status("");
  std::string message = error.what();
  // A failure before the first step leaves nothing worth keeping, and the folder free for a retry.
  const bool worth_saving = run_->step > 0 || error.fault() == Fault::numerical;
  if (saver_ && consistent_ && worth_saving) {
    try {
      message += "\n" + save_now("halt");
    } catch (const std::exception& exception) {
      message += fmt::format("\nAlso, {}", as_error(exception).what());
    }
  }
  host_.log.note_in_file("error: " + message);
  throw Error(error.fault(), message);
}

}  // namespace keel
