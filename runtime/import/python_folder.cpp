#include "runtime/import/python_folder.h"

#include <algorithm>
#include <map>

#include "runtime/core/text.h"

namespace keel {
namespace {

std::optional<fs::path> highest_numbered(const fs::path& folder, std::string_view prefix,
                                         std::string_view extension) {
  std::map<std::int64_t, fs::path> files;
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(folder, absent)) {
    const auto number = number_in_name(file, prefix);
    if (number && file.extension() == extension && fs::is_regular_file(file)) files[*number] = file;
  }
  if (files.empty()) return std::nullopt;
  return files.rbegin()->second;
}

// Epochs and iterations cannot be compared, so the time of writing decides between them.
std::optional<fs::path> newest_numbered(const fs::path& folder) {
  std::vector<fs::path> candidates;
  for (const auto& file :
       {highest_numbered(folder, "epoch_", ".pth"), highest_numbered(folder, "iter_", ".pth"),
        highest_numbered(folder / "ckpts", "epoch_", ".ckpt"),
        highest_numbered(folder / "ckpts", "step_", ".ckpt")}) {
    if (file) candidates.push_back(*file);
  }
  if (candidates.empty()) return std::nullopt;
  return std::ranges::max(candidates, {},
                          [](const fs::path& file) { return fs::last_write_time(file); });
}

}  // namespace

std::optional<fs::path> newest_python_checkpoint(const fs::path& folder) {
  const fs::path note = folder / "last_checkpoint";
  if (!fs::is_regular_file(note)) {
    const fs::path link = folder / "latest.pth";
    return fs::is_regular_file(link) ? link : newest_numbered(folder);
  }
  // The note holds an absolute path, which is stale once the folder has been moved or copied.
  fs::path noted = trim(read_text_file(note, kMebibyte));
  std::error_code unusable;
  if (fs::is_regular_file(folder / noted.filename(), unusable)) return folder / noted.filename();
  if (auto own = newest_numbered(folder)) return own;
  if (fs::is_regular_file(noted, unusable)) return noted;
  throw InputError(
      "{}: names {:.300}, which does not exist\nName a checkpoint with --resume PATH, or choose "
      "another --work-dir.",
      note.string(), noted.string());
}

std::optional<std::int64_t> number_in_name(const fs::path& file, std::string_view prefix) {
  const std::string stem = file.stem();
  if (!stem.starts_with(prefix)) return std::nullopt;
  return parse_number<std::int64_t>(std::string_view(stem).substr(prefix.size()));
}

}  // namespace keel
