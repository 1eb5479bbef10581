#include "runtime/core/folders.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr int kMaxFolderDepth = 16;

bool is_clutter(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "Thumbs.db" ||
         name == "desktop.ini";
}

void add_files(const fs::path& folder, const std::vector<std::string>& endings, int depth,
               std::vector<std::string>& paths) {
  if (depth > kMaxFolderDepth) {
    throw InputError("{}: folders nest more than {} deep\nA link may lead back up.",
                     folder.string(), kMaxFolderDepth);
  }
  for (const fs::directory_entry& entry : sorted_entries(folder)) {
    if (entry.is_directory()) {
      add_files(entry, endings, depth + 1, paths);
    } else if (has_ending(entry.path().filename().string(), endings)) {
      paths.push_back(entry.path());
    }
  }
}

}  // namespace

bool has_ending(std::string_view name, const std::vector<std::string>& endings) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(endings,
                             [&](const auto& end) { return lower.ends_with(lower_case(end)); });
}

std::vector<fs::directory_entry> sorted_entries(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  if (error) throw InputError("{}: cannot read: {}", folder.string(), error.message());
  std::erase_if(entries, is_clutter);
  std::ranges::sort(entries);
  return entries;
}

std::vector<std::string> find_files(const fs::path& folder,
                                    const std::vector<std::string>& endings) {
  std::vector<std::string> paths;
  add_files(folder, endings, 0, paths);
  return paths;
}

}  // namespace keel
