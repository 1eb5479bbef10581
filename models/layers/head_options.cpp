#include "models/layers/head_options.h"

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
