// Finding the image files in a folder.
#pragma once

#include <string>
#include <vector>

#include "runtime/core/files.h"

namespace keel {

/// The endings of the formats that Keel reads, in lower case.
std::vector<std::string> image_extensions();

/// Without what editors and archivers leave among images, such as .DS_Store and __MACOSX. Throws
/// InputError if the folder cannot be read.
std::vector<fs::directory_entry> sorted_entries(const fs::path& folder);

/// The files at any depth whose names have one of the `endings`, in either case.
std::vector<std::string> find_files(const fs::path& folder,
                                    const std::vector<std::string>& endings);

}  // namespace keel
