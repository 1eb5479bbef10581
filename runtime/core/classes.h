// A class is its name. These functions relate two lists that may number the same classes
// differently.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace keel {

struct Classes {
  /// Empty where the data only numbers its classes.
  std::vector<std::string> names{};
  std::int64_t count = 0;
  /// Not public API. A toolbox stores the config's list of classes with its weights, but for some
  /// datasets it numbers the classes in another order. For those datasets, `toolbox_order` is that
  /// order, and `listed` is the config's list if `names` is how the toolbox would number it.
  std::vector<std::string> toolbox_order{};
  std::vector<std::string> listed{};
};

inline constexpr std::int64_t kAbsentClass = -1;

/// The place of each of `names` in `among`, or kAbsentClass. A name that has no exact match may
/// take a free one that differs only in case, spaces, hyphens, underscores or the encoding of
/// accents.
std::vector<std::int64_t> find_classes(const std::vector<std::string>& names,
                                       const std::vector<std::string>& among);

/// Those of `names` that have no place in `among`.
std::vector<std::string> absent_classes(const std::vector<std::string>& names,
                                        const std::vector<std::string>& among);

bool share_a_class(const std::vector<std::string>& first, const std::vector<std::string>& second);

/// Whether the names are only numbers or WordNet ids, and so say nothing about classes with real
/// names.
bool are_class_ids(const std::vector<std::string>& names);

/// For each label of a dataset whose classes are `own`, its label among the `trained` ones. Throws
/// InputError, which starts with `source`, for a class that is not among them.
std::vector<std::int64_t> renumber_classes(const std::vector<std::string>& own,
                                           const std::vector<std::string>& trained,
                                           const std::string& source);

}  // namespace keel
