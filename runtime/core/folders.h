// Finding the files in a folder.
#pragma once

#include <string>
#include <vector>

#include "runtime/core/files.h"

namespace keel {

/// A folder's entries, sorted, without what editors and archivers leave among images, such as
/// .DS_Store and __MACOSX. Throws InputError if the folder cannot be read.
std::vector<fs::directory_entry> sorted_entries(const fs::path& folder);

/// Whether the name has one of the `endings`, in either case.
bool has_ending(std::string_view name, const std::vector<std::string>& endings);

/// The files at any depth whose names have one of the `endings`. By default, all.
std::vector<std::string> find_files(const fs::path& folder,
                                    const std::vector<std::string>& endings = {""});

}  // namespace keel
