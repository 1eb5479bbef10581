#include <random>

#include "runtime/checkpoint/share.h"
#include "runtime/config/load.h"
#include "runtime/config/writer.h"
#include "runtime/core/single_threaded.h"
#include "runtime/core/text.h"
#include "runtime/engine/python_start.h"
#include "runtime/engine/requirements.h"
#include "runtime/engine/runner.h"
#include "runtime/session/agreement.h"

namespace keel {
namespace {

// Writes the seed into a config that has none, so that the saved config repeats the run.
void record_seed(Node& config, std::int64_t seed) {
  Node& randomness = std::get<Node::Map>(config.value)["randomness"];
  if (randomness.is_null()) randomness.value = Node::Map{};
  std::get<Node::Map>(randomness.value)["seed"] = {seed};
}

std::int64_t choose_seed(const Settings& settings, const std::optional<RunRecord>& resumed,
                         const std::optional<PythonCheckpoint>& python, ProcessGroup& group) {
  if (settings.seed) return *settings.seed;
  if (resumed) return resumed->seed;
  if (python && python->seed) return *python->seed;
  return group.gather(std::random_device()() >> 1U).front();
}

// The thread count decides the order of sums, so a resumed run keeps its own where that fits.
std::optional<int> resumed_threads(const std::optional<RunRecord>& resumed, const Host& host) {
  if (!resumed || resumed->world_size != host.group.size() || resumed->threads > host.cpus()) {
    return std::nullopt;
  }
  return resumed->threads;
}

ResumeRequest with_settings(ResumeRequest request, const Settings& settings) {
  if (request.enabled || settings.resume == Resume::no) return request;
  request.enabled = true;
  if (settings.resume == Resume::yes && settings.load_from)
    request.load_from = settings.load_from->path;
  return request;
}

void check_datasets(const Training& training, const Host& host, bool resumed) {
  check_dataset(training.model.get(), "train_dataloader", *training.source.dataset, host, resumed);
  if (!training.validator) return;
  check_dataset(training.model.get(), "val_dataloader", training.validator->dataset(), host,
                resumed);
}

}  // namespace

Runner::Runner(Node config, const Host& host, ResumeRequest resume)
    : host_(host),
      config_(std::move(config)),
      options_(config_),
      settings_(options_, host),
      folder_(settings_.work_dir),
      metrics_(host.group.is_leader() ? folder_.metrics() : fs::path(), host.log) {
  const bool leader = host.group.is_leader();
  require_same_config(config_, host.group);
  require_training_components(config_, host.registry);
  resume = with_settings(std::move(resume), settings_);
  if (leader) folder_.lock();
  auto [start, python] = find_start(folder_, resume, host);
  std::optional<RunRecord> resumed;
  if (start) resumed = RunRecord::read(start->checkpoint);

  record_.seed = choose_seed(settings_, resumed, python, host.group);
  Node resolved = config_;
  record_seed(resolved, record_.seed);
  config_text_ = to_yaml(resolved);
  const bool has_new_schedule = start && review_config(*start, resolved, resume.allow_changes);

  process_ = settings_.claim_process(host, resumed_threads(resumed, host));
  const ThreadCount threads(process_->threads);
  training_.emplace(options_, settings_, host, RandomKey(record_.seed).fold("data"),
                    start ? &start->checkpoint : nullptr, python.has_value());
  check_datasets(*training_, host, start.has_value());
  record_.batch = training_->batch;
  record_.data = DataFingerprint::of(*training_->source.dataset);
  record_.world_size = host.group.size();
  record_.threads = process_->threads;
  record_.compute = settings_.compute.text();
  if (resumed) {
    record_.imported = resumed->imported;
    review_run_changes(*resumed, record_, resume.allow_changes, host.log);
  }

  run_.emplace(Run{host.log, metrics_, *training_->model, training_->data, host.group, folder_,
                   host.progress, training_->loop.timeline()});
  run_->config = config_text_;
  if (python) start = import_start(*std::exchange(python, {}), resume.allow_changes);
  if (start && !resume.allow_changes) require_steps_left(*start, run_->timeline.max_steps);
  announce();
  if (start) {
    host.log.info("Resuming from {}, after step {}", start->folder.string(),
                  start->checkpoint.step);
    training_->hooks.call(&Hook::before_run, *run_);
    restore(*start);
    if (has_new_schedule && run_->step < run_->timeline.max_steps) announce_rate();
  } else {
    if (resume.enabled) host.log.info("There is no checkpoint to resume from");
    start_afresh();
  }
  require_same_weights(training_->model->weights(), run_->step, host.group);
  if (leader) open_folder(start ? start->checkpoint.config : "");
}

LoadedCheckpoint Runner::import_start(const PythonCheckpoint& file, bool allow_changes) {
  imports_ = true;
  record_.imported = file.checksum;
  std::optional<LoadedCheckpoint> start;
  if (host_.group.is_leader()) {
    start = {file.path, import_checkpoint(file, *training_, options_, allow_changes, host_.log)};
    start->checkpoint.parts[RunRecord::kPart] = record_.save();
    metrics_.rewind_to(0, /*validation_due=*/false);
  }
  return *share_checkpoint(std::move(start), 0, host_.group);
}

void Runner::open_folder(const std::string& expendable_config) {
  // A train.log that was there before a run came from Python is that run's, and stays as it is.
  const fs::path usual = folder_.path() / "train.log";
  const bool is_taken = fs::exists(beside_users_file(usual)) || (imports_ && fs::exists(usual));
  host_.log.copy_to_file(is_taken ? beside_users_file(usual) : usual);
  folder_.write_config(config_text_, expendable_config, host_.log);
  saver_.emplace(folder_.checkpoints(), metrics_.path(), host_.log);
  check_disk();
}

bool Runner::review_config(const LoadedCheckpoint& start, const Node& resolved,
                           bool allow_changes) const {
  const Node before =
      parse_resolved_config(start.checkpoint.config, (start.folder / "config.yaml").string());
  if (!allow_changes) {
    // The work folder's config is newer than the checkpoint's if the run was resumed and ended
    // before its next save.
    const bool is_own = is_within(start.folder, folder_.path());
    refuse_forgotten_settings(is_own ? folder_.recorded_config().value_or(before) : before,
                              resolved);
  }
  review_config_changes(before, resolved, start.folder, allow_changes, host_.log);
  return changes_schedule(before, resolved);
}

void Runner::announce_rate() {
  const Scalars rates =
      training_->step.rates(run_->step + 1, training_->guards.rollbacks().lr_factor);
  std::string before;
  for (const MetricsLine& line : read_metrics(metrics_.path())) {
    const double* rate = line.values.find("lr");
    if (rate) before = fmt::format(", where step {} had {}", line.step, format_scalar(*rate));
  }
  host_.log.info("The schedule has changed: step {} has the learning rate {}{}", run_->step + 1,
                 format_scalar(rates.at("lr")), before);
}

// Old checkpoints go only once the new one is whole, so a run needs room for two.
void Runner::check_disk() const {
  Checkpoint sample;
  training_->save(sample);
  std::uintmax_t size = 0;
  for (const auto& [part, state] : sample.parts) {
    for (const auto& [name, tensor] : state.tensors) size += tensor.nbytes();
  }
  std::error_code unknown;
  if (const auto room = fs::space(folder_.path(), unknown).available; room < 2 * size) {
    host_.log.warn("{} has {} free, and each checkpoint takes at least {}", folder_.path().string(),
                   format_bytes(room), format_bytes(size));
  }
}

void Runner::announce() const {
  const Training& training = *training_;
  const Timeline& timeline = run_->timeline;
  std::int64_t parameters = 0;
  std::int64_t trainable = 0;
  for (const at::Tensor& parameter : training.model->parameters()) {
    parameters += parameter.numel();
    if (parameter.requires_grad()) trainable += parameter.numel();
  }
  host_.log.info("Model: {} parameters, {} classes; {} of the parameters are trainable",
                 fmt::group_digits(parameters), training.model->class_count(),
                 trainable == parameters ? "all" : fmt::format("{}", fmt::group_digits(trainable)));
  host_.log.info("Data: {} training samples, {} for validation", training.source.dataset->size(),
                 training.validator ? training.validator->size() : 0);
  host_.log.info("Plan: {} steps, {} an epoch, each of {} x {} samples; seed {}",
                 timeline.max_steps, timeline.steps_per_epoch, training.batch.micro_batches,
                 training.batch.micro_batch_size, record_.seed);
  host_.log.info("Compute: {}; processes x threads: {} x {}; loader threads: {}", record_.compute,
                 record_.world_size, record_.threads, training.source.loader.threads);
}

void Runner::start_afresh() {
  Model& model = *training_->model;
  training_->initialize(settings_, RandomKey(record_.seed).fold("init"), host_.log,
                        /*may_download=*/true);
  if (settings_.load_from) {
    host_.log.info("Starting a new run at step 1: load_from sets the weights, and resumes nothing");
  } else {
    host_.log.info("Starting a new run in {}", folder_.path().string());
  }
  if (training_->tries_worst_case) {
    model.train();
    try_worst_case({model, *training_->source.dataset, training_->batch.micro_batch_size,
                    settings_.compute, settings_.memory, !training_->step.is_in_lockstep()},
                   host_.log);
  }
  training_->hooks.call(&Hook::before_run, *run_);
  if (host_.group.is_leader()) folder_.checkpoints().rewind_to(0, metrics_.path(), host_.log);
  metrics_.rewind_to(0, /*validation_due=*/false);
}

void Runner::restore(const LoadedCheckpoint& loaded) {
  const Checkpoint& checkpoint = loaded.checkpoint;
  const RunRecord saved = RunRecord::read(checkpoint);
  run_->step = checkpoint.step;
  run_->epoch = run_->timeline.epoch_of(checkpoint.step);
  run_->links = saved.links;
  record_.validation_due = saved.validation_due && training_->validator;
  try {
    training_->restore(checkpoint);
    training_->hooks.call(&Hook::after_load_checkpoint, *run_, checkpoint);
  } catch (const InputError& error) {
    throw InputError(
        "{}: cannot be resumed with this config: {}\n"
        "load_from starts a new run from whichever of its weights fit.",
        loaded.folder.string(), error.what());
  }
  if (!host_.group.is_leader()) return;
  folder_.checkpoints().rewind_to(run_->step, metrics_.path(), host_.log);
  metrics_.rewind_to(run_->step, record_.validation_due);
  folder_.checkpoints().link(run_->links, host_.log);
}

Checkpoint Runner::capture(const std::string& reason) {
  Checkpoint checkpoint{run_->step, run_->epoch, reason, config_text_};
  record_.links = run_->links;
  // The user has been told of bad files, and may repair them before the run goes on.
  if (training_->bad_samples.has_met_any()) record_.data.files.clear();
  checkpoint.parts[RunRecord::kPart] = record_.save();
  training_->save(checkpoint);
  training_->hooks.call(&Hook::before_save_checkpoint, *run_, checkpoint);
  return checkpoint;
}

}  // namespace keel
