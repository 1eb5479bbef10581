// A dataset's `holdout`, which splits it by the names of its files.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/config/options.h"

namespace keel {

/// A sample's part follows from the seed and its own name. So no sample changes sides when others
/// are added, removed or moved.
struct Holdout {
  enum class Part : std::uint8_t { train, val, test };

  Part part_of(const std::string& file) const;

  double val_share = 0;
  double test_share = 0;
  std::int64_t seed = 0;
};

/// Like `read_indices`, among the samples that are in the part that the dataset's `holdout` names.
std::vector<std::int64_t> read_items(const Options& options, std::int64_t count,
                                     const std::function<std::string(std::int64_t)>& file_of);

}  // namespace keel
