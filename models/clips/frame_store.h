#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "models/clips/frame_source.h"
#include "runtime/core/files.h"

namespace keel::clips {

/// Image files in a folder or in a zip archive. Loader threads use it concurrently.
class FrameStore {
 public:
  virtual ~FrameStore() = default;

  /// `root` is a folder, an archive, or a folder in one, as in "frames.zip/train".
  static std::unique_ptr<FrameStore> open(const fs::path& root);

  /// The images in the folder `stem`, or if there is none, those whose names start with `stem`.
  /// They are in the order of their numbers.
  std::vector<std::string> list(const std::string& stem) const;
  /// The video whose frames have these names. The store must outlive it.
  std::unique_ptr<FrameSource> frames(std::int64_t count,
                                      std::function<std::string(std::int64_t)> name_of) const;

  virtual bool has(const std::string& name) const = 0;
  /// The bytes of an image file. Throws InputError.
  virtual std::string read(const std::string& name) const = 0;
  /// The file to look for on the disk, for the image of that name.
  virtual fs::path file_of(const std::string& name) const = 0;

 protected:
  /// The entries directly in `folder`, whose name is empty or ends with a slash. The folder may not
  /// exist.
  virtual std::vector<std::string> names_in(const std::string& folder) const = 0;
};

}  // namespace keel::clips
