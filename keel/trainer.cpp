#include "keel/trainer.h"

#include <mutex>

#include "keel/detail/boundary.h"
#include "runtime/config/load.h"
#include "runtime/engine/runner.h"

namespace keel {

struct Trainer::Parts {
  // Records each step's results. The callbacks wait until the run is in a state that can be saved.
  struct Observer final : Hook {
    explicit Observer(Parts& owner) : parts(owner) {}
    bool allows_working_ahead() const override { return true; }

    void after_train_iter(Run& /*run*/, const StepReport& report) override {
      const std::scoped_lock lock(parts.mutex);
      parts.status.was_committed = report.committed;
      parts.status.values = report.values;
      for (const auto& [name, rate] : report.rates) parts.status.values[name] = rate;
      parts.has_stepped = true;
    }

    void after_val_epoch(Run& /*run*/, const Scalars& metrics) override {
      const std::scoped_lock lock(parts.mutex);
      parts.status.metrics = metrics;
      parts.has_validated = true;
    }

    Parts& parts;
  };

  Parts(Node config, Environment lent, Start start)
      : environment(std::move(lent)), log(nullptr, listener_for(environment)) {
    if (!environment.group) environment.group = std::make_shared<ProcessGroup>();
    if (!environment.process)
      environment.process = std::make_shared<Process>(Process::Access::none);
    progress.begin(Activity::starting, 0);
    runner.emplace(std::move(config),
                   Host{environment.registry, *environment.process, *environment.group, log,
                        progress, stop.get_token()},
                   ResumeRequest{.enabled = start == Start::resume});
    runner->add_hook(std::make_unique<Observer>(*this));
    status.work_dir = runner->state().folder.path();
    note_position();
  }

  ~Parts() {
    try {
      if (runner) enter([&] { runner->break_off(); });
    } catch (const Error& error) {
      log.error("{}", error.what());
    }
  }

  void note_position() {
    progress.begin(Activity::idle, runner->state().step);
    const std::scoped_lock lock(mutex);
    status.step = runner->state().step;
    status.max_steps = runner->state().timeline.max_steps;
    status.epoch = runner->state().epoch;
    status.is_finished = runner->is_finished();
  }

  void advance() {
    try {
      const bool goes_on = runner->advance();
      note_position();
      if (!goes_on) runner.reset();
    } catch (...) {
      note_position();
      runner.reset();
      throw;
    }
  }

  Environment environment;
  Log log;
  Progress progress;
  std::stop_source stop;
  std::function<void(const Status&)> on_step;
  std::function<void(const Status&)> on_validation;
  bool has_stepped = false;
  bool has_validated = false;
  std::mutex mutex;  // Guards `status`.
  Status status;
  std::optional<Runner> runner;
};

Trainer::Trainer(const Config& config, Environment environment, Start start)
    : parts_(enter([&] {
        return std::make_unique<Parts>(config.load().settings(), std::move(environment), start);
      })) {}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

void Trainer::on_step(std::function<void(const Status&)> callback) {
  parts_->on_step = std::move(callback);
}

void Trainer::on_validation(std::function<void(const Status&)> callback) {
  parts_->on_validation = std::move(callback);
}

bool Trainer::step() {
  Parts& parts = *parts_;
  if (parts.runner) enter([&] { parts.advance(); });
  if (std::exchange(parts.has_stepped, false) && parts.on_step) parts.on_step(status());
  if (std::exchange(parts.has_validated, false) && parts.on_validation) {
    parts.on_validation(status());
  }
  return parts.runner.has_value();
}

Status Trainer::run(const std::stop_token& stop) {
  const std::stop_callback pass_on(stop, [this] { request_stop(); });
  while (step()) {
  }
  return status();
}

void Trainer::request_stop() { parts_->stop.request_stop(); }

Status Trainer::status() const {
  const std::scoped_lock lock(parts_->mutex);
  return parts_->status;
}

}  // namespace keel
