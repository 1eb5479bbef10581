#include "models/nn/head_options.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace keel {

std::int64_t read_class_count(const Options& head, const Classes& classes) {
  const auto count = head.get_or("num_classes", classes.count, {1, 1e7});
  if (count < std::ssize(classes.names)) {
    head.fail("num_classes",
              fmt::format("is {}, and the data has {} classes: {}\nLeave it out to use the data's.",
                          count, classes.names.size(), abridged(classes.names)));
  }
  return count;
}

void require_several_classes(const Dataset& dataset, const DataCheck& check) {
  const std::vector<std::int64_t> first = dataset.categories(0);
  if (!check.is_training || !check.decode || first.empty() || dataset.size() == 1) return;
  for (std::int64_t index = 1; index < dataset.size(); ++index) {
    if (dataset.categories(index) != first) return;
  }
  const std::vector<std::string> names = dataset.classes().names;
  throw InputError(
      "{}: all {} samples are of the class {}, so there is nothing to tell apart\nCheck the "
      "labels, and that data_root and data_prefix lead to the folder that holds the classes' "
      "folders.",
      check.key, dataset.size(), names.empty() ? std::to_string(first[0]) : names[first[0]]);
}

std::int64_t read_shared_channels(const Options& head, std::string_view key,
                                  const std::vector<std::int64_t>& maps) {
  const auto channels = head.get_or(key, maps.front());
  if (std::ranges::count(maps, channels) != std::ssize(maps)) {
    head.fail(key,
              fmt::format("is {}, and the maps that it is given have {} channels", channels, maps));
  }
  return channels;
}

}  // namespace keel
