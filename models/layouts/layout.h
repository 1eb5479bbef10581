// Telling how a folder of data is laid out, for `trainer init`.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/json.h"
#include "runtime/core/log.h"

namespace keel {

/// The files of a dataset, by their paths from its root.
class DataFolder {
 public:
  /// `given` is the root, or the one file of annotations that is to count.
  explicit DataFolder(const fs::path& given);

  const fs::path& root() const { return root_; }
  /// The files that are no images and have one of those endings. If a file was given, that one at
  /// most.
  std::vector<fs::path> annotations(const std::vector<std::string>& endings) const;
  /// The files of those names in any case, the least deep first.
  std::vector<fs::path> named(const std::vector<std::string>& names) const;
  /// The names of the images in each folder that has any.
  const std::map<fs::path, std::vector<fs::path>>& images() const { return images_; }
  bool is_one_file() const { return !only_.empty(); }
  /// The first and the last `bytes` of a file.
  std::string glance_at(const fs::path& file, std::size_t bytes) const;

  /// Of the folders, the one that has the most `votes`. Ties go to the split of `user`, and then to
  /// its own folder. Throws InputError if one remains.
  fs::path elect(const std::map<fs::path, int>& votes, const fs::path& user) const;
  /// The folders that have an image with that name, without its extension.
  std::vector<fs::path> folders_with(const fs::path& stem) const;

 private:
  fs::path root_;
  fs::path only_;
  std::vector<fs::path> others_;
  std::map<fs::path, std::vector<fs::path>> images_;
  std::multimap<fs::path, const fs::path*> by_stem_;
};

/// "train", "val", "test" or "trainval", if a word in the path names a split.
std::optional<std::string> split_in(const fs::path& path);

/// Which of `places` is for "train", "val" and "test". Throws InputError if their names do not
/// tell.
Named<fs::path> assign_splits(const std::vector<fs::path>& places);

/// What a config must say of a dataset.
struct DataDescription {
  /// A file in configs/starters, such as "detection".
  std::string recipe;
  /// Each split's dataset, with paths from the root. There is one for "train".
  Named<Json> splits{};
  /// The classes, if the dataset would not find the right ones itself.
  std::vector<std::string> classes{};
  /// Values for the recipe's variables.
  Json variables = Json::object();
};

/// A way to read a folder.
struct DataLayout {
  /// What `--layout` calls it.
  std::string name;
  /// A file or folder that shows it.
  fs::path evidence;
  /// Throws InputError if the data is ambiguous or unsound.
  std::function<DataDescription(Log&)> read;
  /// Any images in several folders fit it, so it counts only if no other does.
  bool is_a_guess = false;
};

/// The layouts of all tasks that the folder fits. It must outlive them.
std::vector<DataLayout> find_layouts(const DataFolder& folder);

}  // namespace keel
