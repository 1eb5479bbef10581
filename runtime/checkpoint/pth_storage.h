#pragma once

#include <cstdint>
#include <string_view>

#include <c10/core/ScalarType.h>

#include "runtime/checkpoint/pickle.h"

namespace keel {

/// The longest name of a tensor, a storage or a class.
inline constexpr std::size_t kMaxPthName = 1024;

/// How a pickle refers to the array behind one or more tensors.
struct PthStorage {
  std::string_view key;
  c10::ScalarType type;
  /// Where the tensors' own offsets count from. Before PyTorch 0.4.1, storages had views too.
  std::int64_t offset;

  static bool is_one(const PickleValue& value);
  /// Throws InputError.
  static PthStorage read(const PickleValue& value);
  /// "FloatStorage".
  static std::string_view class_of(c10::ScalarType type);
};

/// The size, stride or offset that `value` is. Throws InputError unless it is a plausible one.
std::int64_t read_extent(const PickleValue& value);

}  // namespace keel
