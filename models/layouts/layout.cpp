#include "models/layouts/layout.h"

#include <algorithm>
#include <fstream>
#include <regex>

#include "models/image/image_files.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// What Keel itself writes, if it runs in the folder of the data.
bool is_keels_output(const fs::path& file) {
  return std::ranges::count(file, "work_dirs") + std::ranges::count(file, "predictions") > 0;
}

}  // namespace

DataFolder::DataFolder(const fs::path& given)
    : root_((fs::absolute(given) / "").lexically_normal().parent_path()) {
  if (!fs::exists(given)) throw InputError("{}: no such file or folder", given.string());
  if (!fs::is_directory(given)) {
    const fs::path file = std::exchange(root_, root_.parent_path());
    // Annotations often have a folder of their own, beside that of the images.
    if (find_images(root_).empty()) root_ = root_.parent_path();
    only_ = file.lexically_relative(root_);
  }
  for (const fs::path whole : find_files(root_)) {
    const fs::path file = whole.lexically_relative(root_);
    if (is_keels_output(file)) continue;
    if (!has_ending(file.string(), image_extensions())) {
      others_.push_back(file);
      continue;
    }
    const auto folder = images_.try_emplace(file.parent_path()).first;
    folder->second.push_back(file.filename());
    by_stem_.emplace(file.stem(), &folder->first);
  }
  if (images_.empty()) throw InputError("{}: holds no images", root_.string());
}

std::vector<fs::path> DataFolder::annotations(const std::vector<std::string>& endings) const {
  std::vector<fs::path> files = is_one_file() ? std::vector{only_} : others_;
  std::erase_if(files, [&](const fs::path& file) { return !has_ending(file.string(), endings); });
  return files;
}

std::vector<fs::path> DataFolder::named(const std::vector<std::string>& names) const {
  std::vector<fs::path> files;
  std::ranges::copy_if(others_, std::back_inserter(files), [&](const fs::path& file) {
    return std::ranges::count(names, lower_case(file.filename().string())) > 0;
  });
  std::ranges::stable_sort(files, {},
                           [](const fs::path& file) { return std::ranges::distance(file); });
  return files;
}

std::string DataFolder::glance_at(const fs::path& file, std::size_t bytes) const {
  std::error_code unreadable;
  const std::uintmax_t size = fs::file_size(root_ / file, unreadable);
  const auto count =
      static_cast<std::streamsize>(unreadable ? 0 : std::min<std::uintmax_t>(bytes, size));
  std::string text(2 * count, '\0');
  std::ifstream(root_ / file, std::ios::binary)
      .read(text.data(), count)
      .seekg(-count, std::ios::end)
      .read(text.data() + count, count);
  std::erase(text, '\0');  // The ASCII in UTF-16 then reads as it does in UTF-8.
  return text;
}

std::vector<fs::path> DataFolder::folders_with(const fs::path& stem) const {
  std::vector<fs::path> folders;
  const auto [first, last] = by_stem_.equal_range(stem);
  for (auto entry = first; entry != last; ++entry) {
    if (folders.empty() || folders.back() != *entry->second) folders.push_back(*entry->second);
  }
  return folders;
}

fs::path DataFolder::elect(const std::map<fs::path, int>& votes, const fs::path& user) const {
  if (votes.empty())
    throw InputError("{}: none of its images is in {}", (root_ / user).string(), root_.string());
  const auto merit = [&](const std::pair<const fs::path, int>& entry) {
    return std::tuple(entry.second, split_in(entry.first) == split_in(user),
                      entry.first == user || entry.first == user.parent_path());
  };
  const auto best = std::ranges::max_element(votes, {}, merit);
  for (auto other = std::next(best); other != votes.end(); ++other) {
    if (merit(*other) != merit(*best)) continue;
    throw InputError(
        "{}: its images may be those in '{}' or those in '{}', which have the same names\nMove one "
        "of the two out of {}.",
        (root_ / user).string(), best->first.string(), other->first.string(), root_.string());
  }
  return best->first;
}

std::optional<std::string> split_in(const fs::path& path) {
  static const std::regex word(
      "(?:^|[^a-z])(trainval|train|val|test)(?:ing|id|idation)?(?:annot|set|data)?(?![a-z])");
  const std::string text = lower_case(path.string());
  std::optional<std::string> last;
  for (std::sregex_iterator match(text.begin(), text.end(), word); match != std::sregex_iterator();
       ++match) {
    last = match->str(1);
  }
  return last;
}

Named<fs::path> assign_splits(const std::vector<fs::path>& places) {
  const bool has_train = std::ranges::count(places, "train", split_in) > 0;
  const bool has_both = std::ranges::count(places, "trainval", split_in) > 0;
  Named<fs::path> splits;
  for (const fs::path& place : places) {
    std::string split = places.size() == 1 ? "train" : split_in(place).value_or("train");
    if (split == (has_train ? "trainval" : "val") && has_both) continue;
    if (split == "trainval") split = "train";
    if (const fs::path* other = splits.find(split)) {
      throw InputError(
          "both '{}' and '{}' may be the {} set\nName the splits train, val and test, or give "
          "`trainer init` the "
          "one file or folder to use.",
          other->string(), place.string(), split);
    }
    splits[split] = place;
  }
  if (!splits.contains("train")) {
    throw InputError("there is no training set beside '{}'\nName it train.",
                     places.front().string());
  }
  return splits;
}

}  // namespace keel
