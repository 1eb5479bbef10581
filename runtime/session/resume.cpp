#include "runtime/session/resume.h"

#include <algorithm>
#include <limits>

#include "runtime/checkpoint/share.h"
#include "runtime/config/diff.h"
#include "runtime/config/load.h"
#include "runtime/config/sections.h"
#include "runtime/config/writer.h"
#include "runtime/core/secrets.h"
#include "runtime/core/text.h"
#include "runtime/import/python_folder.h"
#include "runtime/weights/hub.h"

namespace keel {
namespace {

constexpr std::string_view kHowToAllow =
    "To go on all the same, add --allow-changes. To start a new run from these weights, use "
    "load_from and another --work-dir.";

// Helper variables, and the settings that only say how a run starts or where it is kept.
bool is_irrelevant(std::string_view path) {
  return !is_section(path.substr(0, path.find('.'))) || path == "resume" || path == "work_dir";
}

// Where the training data is, and the weights that the run began with. Whether the data is the
// same, its fingerprint says.
bool is_only_a_place(std::string_view path) {
  const std::vector<std::string_view> keys = split(path, '.');
  const auto has_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find_first_of(keys, names) != keys.end();
  };
  if (keys.front() == "model")
    return keys.back() == "pretrained" || path.ends_with("init_cfg.checkpoint");
  return keys.front() == "train_dataloader" &&
         has_any({"data_root", "data_prefix", "ann_file", "info_path", "img_subdir", "ann_subdir"});
}

bool is_harmless(std::string_view path) {
  if (is_only_a_place(path)) return true;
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

// Whether the work folder's run is the one that went on from `load_from`, which lies elsewhere.
bool continues(const WorkFolder& folder, const std::string& load_from) {
  if (!folder.checkpoints().holds_a_run() || is_within(expand_home(load_from), folder.path()))
    return false;
  const fs::path file = locate_checkpoint(folder.path()) / "config.yaml";
  const Node config = parse_resolved_config(read_file(file, kGibibyte), file.string());
  const Node* earlier = config.child("load_from");
  const auto* text = earlier ? earlier->get_if<std::string>() : nullptr;
  return text && hide_secrets(*text) == hide_secrets(load_from);
}

// The value at `path`, or the null that stands in for the section that would hold it.
Node setting_at(const Node& config, std::string_view path) {
  const Node* node = &config;
  for (const std::string_view key : split(path, '.')) {
    if (node->is_null()) break;
    node = node->child(key);
    if (!node) return {};
  }
  return *node;
}

// A count that is absent or not positive sets no limit.
std::int64_t limit_of(const Node& count) {
  const auto* number = count.get_if<std::int64_t>();
  return number && *number > 0 ? *number : std::numeric_limits<std::int64_t>::max();
}

PythonCheckpoint read_python_checkpoint(const fs::path& path) {
  return parse_python_checkpoint(read_file(path, 256 * kGibibyte), fs::canonical(path));
}

// The Python checkpoint that `path` stands for. A folder with Keel's checkpoints stands for those.
std::optional<fs::path> python_checkpoint_at(const fs::path& path, Log& log) {
  if (is_remote(path.string())) {
    const auto check = [](std::string_view bytes) { parse_pth(bytes, "what arrived"); };
    return fetch_into_cache(url_of(path), check, log);
  }
  if (fs::is_directory(path)) {
    if (CheckpointStore(path / "checkpoints").holds_a_run()) return std::nullopt;
    return newest_python_checkpoint(path);
  }
  const bool is_keels =
      fs::exists(path.parent_path() / "manifest.json") && path.extension() != ".pth";
  return fs::exists(path) && !is_keels ? std::optional(path) : std::nullopt;
}

InputError foreign_checkpoint(const WorkFolder& folder, const fs::path& path) {
  return InputError(
      "{}: this work folder holds a run, and {} is not one of its checkpoints\n"
      "Continue that run with a plain --resume, or choose another --work-dir.",
      folder.path().string(), path.string());
}

// Once a run has gone on from the file, the same command continues that run.
StartingPoint start_from_python(const WorkFolder& folder, const fs::path& path, Log& log) {
  PythonCheckpoint file = read_python_checkpoint(path);
  if (!folder.holds_a_run()) return {.python = std::move(file)};
  std::optional<LoadedCheckpoint> own = folder.checkpoints().newest_sound(log);
  if (!own || RunRecord::read(own->checkpoint).imported != file.checksum) {
    throw foreign_checkpoint(folder, path);
  }
  return {std::move(own)};
}

StartingPoint choose_start(const WorkFolder& folder, const ResumeRequest& request, Log& log) {
  const CheckpointStore store = folder.checkpoints();
  const bool has_own = !store.steps().empty();
  if (has_own && (request.restarted || wants_newest(request))) return {store.newest_sound(log)};
  if (wants_newest(request)) {
    const auto file = request.enabled ? newest_python_checkpoint(folder.path()) : std::nullopt;
    return file ? StartingPoint{.python = read_python_checkpoint(*file)} : StartingPoint{};
  }

  const bool occupied = folder.holds_a_run();
  if (!request.enabled) {
    if (!occupied) return {};
    throw InputError(
        "{}: this work folder already holds a run\n"
        "Continue it with --resume, or start another with --work-dir.",
        folder.path().string());
  }
  if (const auto file = python_checkpoint_at(request.path, log)) {
    return start_from_python(folder, *file, log);
  }
  const fs::path path = locate_checkpoint(request.path);
  LoadedCheckpoint start{fs::canonical(path), read_checkpoint(path)};
  std::error_code absent;
  if (occupied && !request.restarted &&
      !fs::equivalent(path, store.path_of(start.checkpoint.step), absent)) {
    throw foreign_checkpoint(folder, path);
  }
  return {std::move(start)};
}

// The leader turns the file into a checkpoint later, when there is a model to fit it to.
void share_outline(std::optional<PythonCheckpoint>& file, ProcessGroup& group) {
  Json outline;
  if (file)
    outline = {file->path.string(), file->checksum, file->seed ? Json(*file->seed) : Json()};
  outline = group.gather(outline).front();
  if (file || outline.is_null()) return;
  file = {outline[0].get<std::string>(), outline[1].get<std::string>()};
  if (!outline[2].is_null()) file->seed = outline[2].get<std::int64_t>();
}

}  // namespace

StartingPoint find_start(const WorkFolder& folder, ResumeRequest request, const Host& host) {
  // torchrun counts restarts for each machine, and one that has just joined has had none.
  request.restarted = std::ranges::count(host.group.gather(request.restarted), Json(true)) > 0;
  const bool has_the_disk = host.group.placement().local_rank == 0;
  if (has_the_disk && (request.enabled || request.restarted)) {
    folder.checkpoints().adopt_copy(host.log);
  }
  if (!request.load_from.empty()) {
    const auto goes_on = host.group.gather(has_the_disk && continues(folder, request.load_from));
    if (std::ranges::count(goes_on, Json(true)) == 0) request.path = expand_home(request.load_from);
  }
  // Without a shared disk, the machine that led the run before may now be another rank's.
  const bool offers = wants_newest(request) && has_the_disk;
  const auto steps = offers ? folder.checkpoints().steps() : std::vector<std::int64_t>{};
  const auto newest = host.group.gather(steps.empty() ? -1 : steps.back());
  const auto source = static_cast<int>(std::ranges::max_element(newest) - newest.begin());
  if (source != 0) host.log.info("The newest checkpoint is on the machine of rank {}", source);

  StartingPoint start;
  if (host.group.rank() == source) start = choose_start(folder, request, host.log);
  start.checkpoint = share_checkpoint(std::move(start.checkpoint), source, host.group);
  share_outline(start.python, host.group);
  return start;
}

void refuse_forgotten_settings(const Node& before, const Node& config) {
  std::vector<std::string> changes;
  std::vector<std::string> overrides;
  const auto review = [&](std::string_view path, const auto& loses) {
    const Node was = setting_at(before, path);
    const Node is = setting_at(config, path);
    if (is.origin.is_override() || !loses(was, is)) return;
    changes.push_back(fmt::format("{}: {} -> {}", path, to_inline_yaml(was), to_inline_yaml(is)));
    overrides.push_back(shell_quoted(fmt::format("{}={}", path, to_inline_yaml(was))));
  };
  for (const char* length : {"train_cfg.max_epochs", "train_cfg.max_iters"}) {
    review(length, [](const Node& was, const Node& is) {
      return !was.is_null() && (is.is_null() || limit_of(is) < limit_of(was));
    });
  }
  review("default_hooks.checkpoint.max_keep_ckpts",
         [](const Node& was, const Node& is) { return limit_of(is) < limit_of(was); });
  review("default_hooks.checkpoint.save_best", [](const Node& was, const Node& is) {
    return !was.is_null() && !differences(was, is).empty();
  });
  if (changes.empty()) return;
  throw InputError(
      "with this config the run would end sooner, or keep other checkpoints, than it was set "
      "to\n{}\n"
      "To go on as before, give the overrides that it had, or add\n--cfg-options {}\n"
      "If the change is meant, add --allow-changes.",
      fmt::join(changes, "\n"), fmt::join(overrides, " "));
}

void require_steps_left(const LoadedCheckpoint& start, std::int64_t max_steps) {
  if (start.checkpoint.step <= max_steps) return;
  throw InputError(
      "{}: the run has taken {} steps, and this config ends it after {}\nRaise train_cfg's "
      "max_epochs or max_iters. To end the run where it is, add --allow-changes.",
      start.folder.string(), start.checkpoint.step, max_steps);
}

void review_config_changes(const Node& before, const Node& config, const fs::path& folder,
                           bool allow, Log& log) {
  std::string harmless;
  std::string altering;
  for (const auto& [path, was, is] : differences(before, config)) {
    if (is_irrelevant(path)) continue;
    (is_harmless(path) ? harmless : altering) +=
        fmt::format("\n{}: {:.200} -> {:.200}", path, was, is);
  }
  if (!altering.empty() && !allow) {
    throw InputError("the config differs from that of {} in ways that alter the training{}\n{}",
                     folder.string(), altering, kHowToAllow);
  }
  if (!harmless.empty()) log.info("These changes to the config apply from here on:{}", harmless);
  if (!altering.empty()) log.warn("these changes to the config alter the training:{}", altering);
}

bool changes_schedule(const Node& before, const Node& config) {
  return std::ranges::any_of(differences(before, config), [](const Difference& change) {
    return std::ranges::any_of(
        std::array{"param_scheduler", "optim_wrapper.optimizer.lr", "auto_scale_lr",
                   "train_cfg.max_epochs", "train_cfg.max_iters"},
        [&](const char* prefix) { return is_under(change.path, prefix); });
  });
}

void review_run_changes(const RunRecord& before, const RunRecord& now, bool allow, Log& log) {
  if (const std::string_view change = now.data.change_since(before.data); !change.empty()) {
    const std::string changed =
        fmt::format("the training samples are not those that the run started with: {}", change);
    if (!allow) throw InputError("{}\n{}", changed, kHowToAllow);
    log.warn("{}\nThe run keeps its step, and counts its epochs anew from it.", changed);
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
