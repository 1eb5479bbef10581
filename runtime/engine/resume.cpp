#include "runtime/engine/resume.h"

#include <algorithm>

#include "runtime/checkpoint/hub.h"
#include "runtime/checkpoint/share.h"
#include "runtime/config/diff.h"
#include "runtime/config/load.h"
#include "runtime/config/sections.h"
#include "runtime/core/text.h"
#include "runtime/engine/metrics_file.h"

namespace keel {
namespace {

constexpr std::string_view kHowToAllow =
    "To go on all the same, add --allow-changes. To start a new run from these weights, use "
    "load_from and another --work-dir.";

bool is_under(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '.');
}

// They say how a run starts, or where it is.
bool is_irrelevant(std::string_view path) {
  return !is_section(path.substr(0, path.find('.'))) || path == "resume" || path == "work_dir";
}

bool is_harmless(std::string_view path) {
  // clang-format off
  static constexpr auto kHarmless = std::to_array<std::string_view>({
      "default_hooks.logger", "default_hooks.checkpoint", "default_hooks.report",
      "log_level", "log_processor", "visualizer",
      "experiment_name", "launcher", "env_cfg", "load_from", "guards", "randomness.deterministic",
      "runtime.threads", "runtime.device", "runtime.tuned", "runtime.verify_interval",
      "runtime.gradient_bucket_mb", "runtime.memory_limit", "runtime.activation_checkpointing",
      "activation_checkpointing",
      "train_dataloader.num_workers", "train_dataloader.prefetch_factor",
      "train_dataloader.persistent_workers", "train_dataloader.pin_memory",
      "train_cfg.max_epochs", "train_cfg.max_iters",
      "train_cfg.val_interval", "train_cfg.val_begin", "train_cfg.dynamic_intervals",
      "val_dataloader", "val_evaluator", "val_cfg", "test_dataloader", "test_evaluator", "test_cfg"});
  // clang-format on
  return std::ranges::any_of(kHarmless, [&](auto prefix) { return is_under(path, prefix); });
}

bool wants_newest(const ResumeRequest& request) {
  return (request.enabled || request.restarted) && request.path.empty();
}

// MMEngine marks its work folders with this file.
bool holds_only_a_python_run(const fs::path& folder) {
  return fs::is_regular_file(folder / "last_checkpoint") &&
         CheckpointStore(folder / "checkpoints").steps().empty();
}

void refuse_python_run(const fs::path& path) {
  const bool is_file =
      !fs::is_directory(path) && (path.extension() == ".pth" || path.extension() == ".pt");
  if (!is_file && !is_remote(path.string()) && !holds_only_a_python_run(path)) return;
  throw InputError(
      "{}: Keel resumes only from its own checkpoints, not from MMEngine's or PyTorch's\n"
      "To start a new run from the weights, leave out --resume and `resume`, and add\n"
      "--cfg-options {}\nThe optimiser and the schedule then start over.",
      path.string(),
      shell_quoted("load_from=" + (fs::is_directory(path) ? path / "FILE.pth" : path).string()));
}

std::optional<LoadedCheckpoint> choose_start(const WorkFolder& folder, const ResumeRequest& request,
                                             Log& log) {
  const CheckpointStore store = folder.checkpoints();
  const bool has_own = request.restarted && !store.steps().empty();
  if (request.enabled) refuse_python_run(request.path.empty() ? folder.path() : request.path);
  if (has_own || wants_newest(request)) return store.newest_sound(log);

  const bool occupied =
      !store.steps().empty() || MetricsFile(folder.metrics(), log).has_training_lines();
  if (!request.enabled) {
    if (!occupied) return std::nullopt;
    throw InputError(
        "{}: this work folder already holds a run\n"
        "Continue it with --resume, or start another with --work-dir.",
        folder.path().string());
  }
  const fs::path path = locate_checkpoint(request.path);
  LoadedCheckpoint start{fs::canonical(path), read_checkpoint(path)};
  std::error_code absent;
  if (occupied && !request.restarted &&
      !fs::equivalent(path, store.path_of(start.checkpoint.step), absent)) {
    throw InputError(
        "{}: this work folder holds a run, and {} is not one of its checkpoints\n"
        "Continue that run with a plain --resume, or choose another --work-dir.",
        folder.path().string(), path.string());
  }
  return start;
}

}  // namespace

std::optional<LoadedCheckpoint> find_start(const WorkFolder& folder, const ResumeRequest& request,
                                           const Host& host) {
  // Without a shared disk, the machine that led the run before may now be another rank's.
  const bool offers = wants_newest(request) && host.group.placement().local_rank == 0;
  const auto steps = offers ? folder.checkpoints().steps() : std::vector<std::int64_t>{};
  const auto newest = host.group.gather(steps.empty() ? -1 : steps.back());
  const auto source = static_cast<int>(std::ranges::max_element(newest) - newest.begin());
  if (source != 0) host.log.info("The newest checkpoint is on the machine of rank {}", source);

  std::optional<LoadedCheckpoint> start;
  if (host.group.rank() == source) start = choose_start(folder, request, host.log);
  return share_checkpoint(std::move(start), source, host.group);
}

void review_config_changes(const LoadedCheckpoint& saved, const Node& config, bool allow,
                           Log& log) {
  const Node before =
      parse_resolved_config(saved.checkpoint.config, (saved.folder / "config.yaml").string());
  std::string harmless;
  std::string altering;
  for (const auto& [path, was, is] : differences(before, config)) {
    if (is_irrelevant(path)) continue;
    (is_harmless(path) ? harmless : altering) +=
        fmt::format("\n{}: {:.200} -> {:.200}", path, was, is);
  }
  if (!altering.empty() && !allow) {
    throw InputError("the config differs from that of {} in ways that alter the training{}\n{}",
                     saved.folder.string(), altering, kHowToAllow);
  }
  if (!harmless.empty()) log.info("These changes to the config apply from here on:{}", harmless);
  if (!altering.empty()) log.warn("these changes to the config alter the training:{}", altering);
}

void review_run_changes(const RunRecord& before, const RunRecord& now, bool allow, Log& log) {
  if (before.data_fingerprint != now.data_fingerprint) {
    constexpr std::string_view kChanged =
        "the training samples are not those that the run started with: some were added, removed, "
        "renamed or relabelled";
    if (!allow) throw InputError("{}\n{}", kChanged, kHowToAllow);
    log.warn("{}\nThe run keeps its step, and counts its epochs anew from it.", kChanged);
  }
  const auto text = [](const RunRecord& record) {
    return fmt::format("{} x {} threads, {}", record.world_size, record.threads, record.compute);
  };
  if (text(before) != text(now)) {
    log.warn(
        "the run used {}, and now uses {}\nSamples and schedule are unchanged, but sums will "
        "round differently than in an unbroken run.",
        text(before), text(now));
  }
}

}  // namespace keel
