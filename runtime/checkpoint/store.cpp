#include "runtime/checkpoint/store.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr std::string_view kPrefix = "step_";

std::string folder_name(std::int64_t step) { return fmt::format("{}{:08}", kPrefix, step); }

std::vector<fs::path> entries_of(const fs::path& folder) {
  if (!fs::is_directory(folder)) return {};
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

void replace_link(const fs::path& link, const std::string& target) {
  const fs::path partial = link.string() + kPartialSuffix;
  fs::remove(partial);
  fs::create_directory_symlink(target, partial);
  // A copy of a work folder may have turned the link into a folder.
  if (!fs::is_symlink(link)) fs::remove_all(link);
  fs::rename(partial, link);
}

}  // namespace

fs::path CheckpointStore::path_of(std::int64_t step) const { return folder_ / folder_name(step); }

std::vector<std::int64_t> CheckpointStore::steps() const {
  std::vector<std::int64_t> steps;
  for (const fs::path& entry : entries_of(folder_)) {
    const std::string name = entry.filename();
    if (!name.starts_with(kPrefix)) continue;
    const auto step = parse_number<std::int64_t>(std::string_view(name).substr(kPrefix.size()));
    if (step && name == folder_name(*step)) steps.push_back(*step);
  }
  std::ranges::sort(steps);
  return steps;
}

void CheckpointStore::link(const Links& links) const {
  Links all = links;
  if (const auto saved = steps(); !saved.empty()) all["last"] = saved.back();
  for (const auto& [name, step] : all) {
    if (fs::exists(path_of(step))) replace_link(folder_ / name, folder_name(step));
  }
  for (const fs::path& entry : entries_of(folder_)) {
    if (fs::is_symlink(entry) && !fs::exists(entry)) fs::remove(entry);
  }
}

void CheckpointStore::prune(std::int64_t keep, const Links& links) const {
  const std::vector<std::int64_t> saved = steps();
  std::int64_t kept = 0;
  for (const std::int64_t step : saved | std::views::reverse) {
    const bool regular = !was_saved_as_best(step);
    const bool wanted = regular && (keep <= 0 || kept < keep);
    kept += regular;
    const bool linked = std::ranges::count(links | std::views::values, step) > 0;
    if (wanted || linked || step == saved.back()) continue;
    // Renamed first, so that a kill cannot leave half a checkpoint under a real name.
    const fs::path doomed = path_of(step).string() + kPartialSuffix;
    fs::rename(path_of(step), doomed);
    fs::remove_all(doomed);
  }
}

bool CheckpointStore::was_saved_as_best(std::int64_t step) const {
  try {
    return read_manifest(path_of(step)).value("reason", "") == "best";
  } catch (const InputError&) {
    return false;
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

void CheckpointStore::rewind_to(std::int64_t step, Log& log) const {
  for (const fs::path& entry : entries_of(folder_)) {
    if (entry.extension() == kPartialSuffix) fs::remove_all(entry);
  }
  for (const std::int64_t later : steps()) {
    if (later <= step) continue;
    fs::create_directories(folder_ / "set_aside");
    const fs::path aside = unused_path(folder_ / "set_aside" / folder_name(later));
    fs::rename(path_of(later), aside);
    log.warn("moved the checkpoint of step {} to {}", later, aside.string());
  }
}

fs::path locate_checkpoint(const fs::path& path) {
  if (!fs::exists(path)) throw InputError("{}: no such checkpoint", path.string());
  fs::path folder = fs::is_directory(path) ? path : path.parent_path();
  if (fs::exists(folder / "manifest.json")) return folder;
  for (const fs::path& candidate : {path / "checkpoints", path}) {
    const CheckpointStore store(candidate);
    if (const auto saved = store.steps(); !saved.empty()) return store.path_of(saved.back());
  }
  throw InputError("{}: not a checkpoint\nThat is a folder with a manifest.json, such as {}.",
                   path.string(), "WORK_DIR/checkpoints/last");
}

}  // namespace keel
