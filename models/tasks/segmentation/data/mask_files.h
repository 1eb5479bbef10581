// Finding the images of a dataset, and the mask of each.
#pragma once

#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/data/dataset.h"

namespace keel::segmentation {

struct Layout {
  fs::path root{};
  /// Folders, already under the root.
  fs::path images{};
  fs::path masks{};
  std::string image_suffix = ".jpg";
  std::string mask_suffix = ".png";
  /// Whether an image of another format counts too, if it has a mask.
  bool takes_any_format = false;
};

struct FilePair {
  std::string image;
  std::string mask;
};

/// Every image at any depth, sorted. Its mask has the same place in the other folder, and need not
/// exist. The images and masks that are left out are added to `problems`.
std::vector<FilePair> scan_for_pairs(const Layout& layout, std::vector<DataProblem>& problems);

/// A line of the list is an image's name without its suffix, or the paths of an image and its mask.
/// Throws InputError, naming the line, for an image that does not exist.
std::vector<FilePair> read_listed_pairs(const fs::path& list, const Layout& layout);

}  // namespace keel::segmentation
