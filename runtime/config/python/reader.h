#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "runtime/config/node.h"
#include "runtime/config/python/syntax.h"
#include "runtime/config/python/value.h"

namespace keel {

/// What one `.py` file comes to. The trees' variables are not yet expanded.
struct PythonFile {
  /// The file laid over its bases.
  Node tree{};
  /// What the bases gave. Null if there are none.
  Node inherited{};
  /// The top-level variables that the file computes with.
  std::set<std::string> used{};
  /// The dict of what a child can import. It lives as long as the reader.
  python::Value variables{};
};

/// Reads the `.py` files of one config as MMEngine does, but runs no code: it evaluates the part of
/// Python that computes values, and refuses the rest. The files share one limit on that work.
///
/// A file has one of MMEngine's two styles. In the older, it lists its bases in `_base_`, and its
/// variables are merged into theirs. In the lazy-import style, it imports their variables under
/// `with read_base():`, and changes or replaces them as Python would.
class PythonReader {
 public:
  /// The reader opens no file itself.
  struct Bases {
    /// Loads and joins the files that a value of `_base_` names.
    std::function<Node(const Node& names)> load;
    /// Finds the file of a module such as "..base.model", and gives it to `read_imported`.
    std::function<PythonFile(const std::string& module, const Origin& where)> import;
  };

  /// `path` is only a name here. Throws InputError.
  PythonFile read(std::string_view text, const std::filesystem::path& path, const Bases& bases);
  /// Reads a file that `with read_base():` names, which has that style even if it imports nothing.
  PythonFile read_imported(std::string_view text, const std::filesystem::path& path,
                           const Bases& bases);

 private:
  PythonFile run_merging(python::Program program, const Bases& bases);
  PythonFile run_lazy(python::Program parsed, const Bases& bases);
  python::Value import_bases(const python::Program& program, const Bases& bases);
  Node tree_of(const python::Value& variables, const python::Value& bases, const Origin& file);

  std::size_t steps_ = 0;
  python::Heap heap_{steps_};
  /// The files in the lazy-import style. Their values point into them, and pass to their children.
  std::deque<python::Program> programs_;
  /// The variables that any file has imported a class or a module as.
  std::set<std::string> imported_;
};

}  // namespace keel
