// Telling images from the other files in a folder.
#pragma once

#include <string>
#include <vector>

#include "runtime/core/folders.h"

namespace keel {

/// The extensions of image files, in lower case. They include HEIC's and AVIF's, which Keel does
/// not read: such a file is a bad sample, and not a stray file.
const std::vector<std::string>& image_extensions();

/// Whether the file is an image, by its extension or else by its first bytes. A backup or a partial
/// download is not an image.
bool is_image_file(const std::string& path);

/// The image files in a folder, at any depth.
std::vector<std::string> find_images(const fs::path& folder);

}  // namespace keel
