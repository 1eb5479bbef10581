#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "runtime/core/files.h"
#include "runtime/weights/pickle.h"

namespace keel {

/// A pickle of annotations, gzipped or not, read as data.
class PickleFile {
 public:
  /// Throws InputError, which names the file.
  explicit PickleFile(const fs::path& path);

  /// Whether the file looks like a pickle, by its first bytes.
  static bool seems_one(const fs::path& path);
  const PickleValue& root() const { return pickle_->root(); }

 private:
  std::string bytes_;
  std::optional<Pickle> pickle_;
};

/// A copy of a NumPy array of numbers, or of one such number. Throws InputError for anything else.
at::Tensor array_in(const PickleValue& value);

/// A text of Python's or of NumPy's. Throws InputError for anything else, and if it takes more than
/// `max_length` characters.
std::string text_in(const PickleValue& value, std::size_t max_length);

/// The texts of a list, or of a NumPy array of one dimension. Throws InputError for anything else,
/// and if there are more than `max_count` or one takes more than `max_length` characters.
std::vector<std::string> texts_in(const PickleValue& value, std::size_t max_count,
                                  std::size_t max_length);

}  // namespace keel
