#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "runtime/config/node.h"

namespace keel {

/// Reads the `.py` files of one config as MMEngine does, but runs no code: it evaluates the part of
/// Python that computes values, and refuses the rest. The files share one limit on that work.
class PythonReader {
 public:
  /// Loads and joins the files that a value of `_base_` names.
  using LoadBases = std::function<Node(const Node& names)>;

  /// The file laid over its bases, which it may read and change. Variables are not yet expanded.
  /// `path` is only a name here: the reader opens no file. Throws InputError.
  /// It adds to `used` the top-level variables that this file computes with.
  Node read(std::string_view text, const std::filesystem::path& path, const LoadBases& load_bases,
            std::set<std::string>& used);

 private:
  std::size_t steps_ = 0;
};

}  // namespace keel
