// Telling images from the other files in a folder.
#pragma once

#include <string>
#include <vector>

#include "runtime/core/folders.h"

namespace keel {

/// In lower case. They include those of HEIC and AVIF, which Keel does not read: such a file is a
/// bad sample, and not a stray.
const std::vector<std::string>& image_extensions();

/// By its extension, or failing that by its first bytes. A backup or a partial download is not one.
bool is_image_file(const std::string& path);

/// At any depth.
std::vector<std::string> find_images(const fs::path& folder);

}  // namespace keel
