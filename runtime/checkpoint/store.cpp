#include "runtime/checkpoint/store.h"

#include <algorithm>
#include <set>

#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr std::string_view kPrefix = "step_";

std::string folder_name(std::int64_t step) { return fmt::format("{}{:08}", kPrefix, step); }

std::vector<fs::path> entries_of(const fs::path& folder) {
  if (!fs::is_directory(folder)) return {};
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

std::optional<std::int64_t> step_named(const std::string& name) {
  if (!name.starts_with(kPrefix)) return std::nullopt;
  const auto step = parse_number<std::int64_t>(std::string_view(name).substr(kPrefix.size()));
  return step && name == folder_name(*step) ? step : std::nullopt;
}

// Whether `entry` is a link of the kind that the store makes.
bool is_own_link(const fs::path& entry) {
  const std::string name = entry.filename();
  return (name.starts_with("last") || name.starts_with("best")) && fs::is_symlink(entry) &&
         step_named(fs::read_symlink(entry));
}

std::optional<Json> find_manifest(const fs::path& folder) {
  try {
    return read_manifest(folder);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool is_copied_link(const fs::path& entry) {
  return !fs::is_symlink(entry) && fs::exists(entry / "manifest.json");
}

bool holds_only_its_own(const fs::path& folder, const Json& manifest) {
  return !fs::is_symlink(folder) &&
         std::ranges::all_of(entries_of(folder), [&](const fs::path& file) {
           return file.filename() == "manifest.json" ||
                  manifest.at("files").contains(file.filename());
         });
}

}  // namespace

fs::path CheckpointStore::path_of(std::int64_t step) const { return folder_ / folder_name(step); }

std::vector<std::int64_t> CheckpointStore::steps() const {
  std::vector<std::int64_t> steps;
  for (const fs::path& entry : entries_of(folder_)) {
    if (const auto step = step_named(entry.filename())) steps.push_back(*step);
  }
  std::ranges::sort(steps);
  return steps;
}

bool CheckpointStore::holds_a_run() const {
  return !steps().empty() || is_copied_link(folder_ / "last");
}

void CheckpointStore::adopt_copy(Log& log) const {
  const std::string name = holds_a_run() ? "last" : "best";
  if (!is_copied_link(folder_ / name)) return;
  // Among other checkpoints, a damaged copy is only set aside when its link is next made.
  if (!steps().empty() && !find_manifest(folder_ / name)) return;
  const std::int64_t step = read_manifest(folder_ / name).at("step");
  if (fs::exists(path_of(step))) return;
  fs::rename(folder_ / name, path_of(step));
  replace_link(name, step, log);
  log.info("{} was a copy, and is now a link to {}", (folder_ / name).string(), folder_name(step));
}

fs::path CheckpointStore::aside(const fs::path& entry) const {
  fs::create_directories(folder_ / "set_aside");
  return unused_path(folder_ / "set_aside" / entry.filename());
}

void CheckpointStore::replace_link(const std::string& name, std::int64_t step, Log& log) const {
  const fs::path link = folder_ / name;
  const fs::path partial = link.string() + kPartialSuffix;
  if (fs::is_symlink(partial)) fs::remove(partial);
  fs::create_directory_symlink(folder_name(step), partial);
  if (!fs::is_symlink(link) && fs::exists(link)) {
    const fs::path place = aside(link);
    fs::rename(link, place);
    log.warn("moved {} to {}, to make way for a link", link.string(), place.string());
  }
  fs::rename(partial, link);
}

void CheckpointStore::link(const Links& links, Log& log) const {
  Links all = links;
  if (const auto saved = steps(); !saved.empty()) all["last"] = saved.back();
  for (const auto& [name, step] : all) {
    if (fs::exists(path_of(step))) replace_link(name, step, log);
  }
  for (const fs::path& entry : entries_of(folder_)) {
    if (is_own_link(entry) && !fs::exists(entry)) fs::remove(entry);
  }
}

void CheckpointStore::prune(std::int64_t keep, const Links& links) const {
  const std::vector<std::int64_t> saved = steps();
  std::set<fs::path> linked;
  for (const std::int64_t step : links | std::views::values) {
    linked.insert(fs::weakly_canonical(path_of(step)));
  }
  for (const fs::path& entry : entries_of(folder_)) {
    if (fs::is_symlink(entry)) linked.insert(fs::weakly_canonical(entry));
  }
  std::int64_t kept = 0;
  for (const std::int64_t step : saved | std::views::reverse) {
    const fs::path folder = path_of(step);
    const std::optional<Json> manifest = find_manifest(folder);
    if (!manifest) continue;  // It is no substitute for a sound one, and may not be Keel's.
    const std::string reason = manifest->value("reason", "");
    const bool counts = reason != Checkpoint::kSavedAsBest && reason != Checkpoint::kSavedAtHalt;
    const bool wanted = keep > 0 ? counts && kept++ < keep : reason != Checkpoint::kSavedAsBest;
    if (wanted || step == saved.back() || linked.contains(fs::weakly_canonical(folder)) ||
        !holds_only_its_own(folder, *manifest)) {
      continue;
    }
    // Renamed first, so that a kill cannot leave half a checkpoint under a real name.
    const fs::path doomed = folder.string() + kPartialSuffix;
    fs::rename(folder, doomed);
    fs::remove_all(doomed);
  }
}

std::optional<LoadedCheckpoint> CheckpointStore::newest_sound(Log& log) const {
  const std::vector<std::int64_t> saved = steps();
  if (saved.empty()) return std::nullopt;
  std::string faults;
  for (const std::int64_t step : saved | std::views::reverse) {
    try {
      LoadedCheckpoint loaded{path_of(step), read_checkpoint(path_of(step))};
      if (step != saved.back()) {
        log.warn("passing over checkpoints that cannot be used; steps {} to {} are lost{}",
                 step + 1, saved.back(), faults);
      }
      return loaded;
    } catch (const NewerFormatError& error) {
      throw InputError("{}\nUse a newer Keel, or name an older checkpoint with --resume PATH.",
                       error.what());
    } catch (const InputError& error) {
      faults += fmt::format("\n{}", error.what());
    }
  }
  throw InputError(
      "{}: no checkpoint here is sound{}\nRestore one from a copy, or use another --work-dir.",
      folder_.string(), faults);
}

void CheckpointStore::rewind_to(std::int64_t step, const fs::path& companion, Log& log) const {
  for (const fs::path& entry : entries_of(folder_)) {
    if (entry.extension() != kPartialSuffix) continue;
    if (step_named(entry.stem()) || is_own_link(entry)) fs::remove_all(entry);
  }
  std::vector<std::int64_t> later = steps();
  std::erase_if(later, [&](std::int64_t saved) { return saved <= step; });
  if (!later.empty() && fs::exists(companion)) fs::copy_file(companion, aside(companion));
  for (const std::int64_t saved : later) {
    const fs::path place = aside(path_of(saved));
    fs::rename(path_of(saved), place);
    log.warn("moved the checkpoint of step {} to {}", saved, place.string());
  }
}

fs::path locate_checkpoint(const fs::path& path) {
  if (!fs::exists(path)) throw InputError("{}: no such checkpoint", path.string());
  fs::path folder = fs::is_directory(path) ? path : path.parent_path();
  if (fs::exists(folder / "manifest.json")) return folder;
  for (const fs::path& candidate : {path / "checkpoints", path}) {
    if (is_copied_link(candidate / "last")) return candidate / "last";
    const CheckpointStore store(candidate);
    if (const auto saved = store.steps(); !saved.empty()) return store.path_of(saved.back());
  }
  throw InputError("{}: not a checkpoint\nThat is a folder with a manifest.json, such as {}.",
                   path.string(), "WORK_DIR/checkpoints/last");
}

fs::path choose_checkpoint(const fs::path& path, Log& log) {
  fs::path chosen = locate_checkpoint(path);
  if (!fs::is_directory(path) || fs::equivalent(path, chosen)) return chosen;
  const Json last = read_manifest(chosen);
  const fs::path best = chosen.parent_path() / "best";
  if (const auto other = find_manifest(best); other && other->at("step") != last.at("step")) {
    log.warn(
        "{} stands for its last checkpoint, of step {}, and step {} scored better\nFor that one, "
        "name {}",
        path.string(), json_text(last.at("step")), json_text(other->at("step")), best.string());
  } else if (last.value("reason", "") == Checkpoint::kSavedAtHalt) {
    log.warn(
        "{} stands for its last checkpoint, which was saved when a fault halted the run\nIf the "
        "run had diverged, name an earlier one. `trainer inspect` lists them.",
        path.string());
  }
  return chosen;
}

}  // namespace keel
