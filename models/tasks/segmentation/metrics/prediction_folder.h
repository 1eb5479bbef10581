#pragma once

#include <string>

#include "models/image/decode_mask.h"
#include "runtime/core/files.h"
#include "runtime/data/dataset.h"

namespace keel::segmentation {

/// A PNG file for each image of a dataset, under the image's name. If two images in different
/// folders share a name, all files keep their paths relative to the images' common folder.
class PredictionFolder {
 public:
  /// Throws InputError if two images would still share a file.
  PredictionFolder(fs::path path, const Dataset& dataset);

  const fs::path& path() const { return path_; }
  fs::path file_of(const std::string& image) const;

  /// `values` is [H, W] uint8.
  void write(const std::string& image, const at::Tensor& values) const;
  /// Throws InputError unless the file is there, and is grey or has a palette.
  StoredMask read(const std::string& image) const;

 private:
  fs::path path_;
  fs::path common_folder_;  // Empty where names are enough.
};

}  // namespace keel::segmentation
