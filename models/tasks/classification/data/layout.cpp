// A folder for each class, perhaps within a folder for each split.
#include "models/layouts/layout.h"

#include <set>

#include "models/tasks/classification/classification.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// Down to the folder that is named for a split. The last folder is a class, whatever its name.
fs::path split_folder_of(const fs::path& images) {
  fs::path folder;
  for (const fs::path& part : images.parent_path()) {
    folder /= part;
    if (split_in(part)) return folder;
  }
  return {};
}

// The folders with images that are directly in `parent`, or lead to some.
std::set<fs::path> children_of(const fs::path& parent, const DataFolder& folder) {
  std::set<fs::path> children;
  for (const auto& [images, names] : folder.images()) {
    const fs::path rest = ("." / images).lexically_relative("." / parent);
    if (*rest.begin() != ".." && rest != ".") children.insert(*rest.begin());
  }
  return children;
}

bool is_named_like_a_part(const fs::path& folder) {
  static const std::set<std::string> names{"annotations", "images", "imgs", "jpegimages",
                                           "labels",      "train",  "val",  "valid"};
  return names.contains(lower_case(folder.string()));
}

}  // namespace

std::optional<DataLayout> find_class_folders(const DataFolder& folder) {
  std::set<fs::path> places;
  for (const auto& [images, names] : folder.images()) places.insert(split_folder_of(images));
  places.erase("");
  if (places.empty()) {
    // An archive often unpacks into one folder.
    fs::path parent;
    while (children_of(parent, folder).size() == 1) parent /= *children_of(parent, folder).begin();
    places.insert(parent);
  }
  const auto holds_classes = [&](const fs::path& place) {
    const std::set<fs::path> classes = children_of(place, folder);
    return classes.size() > 1 && std::ranges::none_of(classes, is_named_like_a_part);
  };
  const auto evidence = std::ranges::find_if(places, holds_classes);
  if (folder.is_one_file() || evidence == places.end()) return std::nullopt;
  const auto read = [places](Log& /*log*/) {
    DataDescription data{"classification"};
    for (const auto& [split, place] : assign_splits({places.begin(), places.end()})) {
      data.splits[split] = {{"type", "CustomDataset"}, {"data_prefix", place.string()}};
    }
    return data;
  };
  return DataLayout{"classes", *evidence, read, /*is_a_guess=*/true};
}

}  // namespace keel
