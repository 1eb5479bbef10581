#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/config/options.h"
#include "runtime/core/files.h"

namespace keel::text {

/// An image of one word or line, and what it says.
struct ListedWord {
  std::string file;
  std::string label;
  std::int64_t line = 0;
};

/// Reads a list whose columns a separator parts, as the options of a LineStrParser describe it. A
/// label in the last column is the rest of its line, and the files are under `folder`. Throws
/// InputError with the file and the line.
std::vector<ListedWord> read_word_list(const fs::path& path, const fs::path& folder,
                                       const Options& parser);

}  // namespace keel::text
