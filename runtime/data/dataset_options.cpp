#include "runtime/data/dataset_options.h"

#include <numeric>

#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel {

std::vector<std::string> read_class_names(const Options& options) {
  const Node* node = options.take("classes");
  if (!node) return {};
  const auto* file = node->get_if<std::string>();
  std::vector<std::string> names;
  if (file && fs::is_regular_file(expand_home(*file))) {
    names = read_lines(expand_home(*file));
    if (names.empty()) options.fail("classes", fmt::format("names {}, which is empty", *file));
  } else {
    names = options.get<std::vector<std::string>>("classes");
  }
  for (std::string& name : names) name = printable(name);
  return names;
}

std::vector<std::int64_t> read_indices(const Options& options, std::int64_t count) {
  const auto most = static_cast<double>(count);
  const Node* indices = options.take("indices");
  if (indices && indices->get_if<Node::List>()) {
    return options.get<std::vector<std::int64_t>>("indices", {0, most - 1});
  }
  const auto taken = options.get_or("indices", count, {-most, most});
  std::vector<std::int64_t> items(std::abs(taken));
  std::iota(items.begin(), items.end(), taken < 0 ? count + taken : 0);
  return items;
}

}  // namespace keel
