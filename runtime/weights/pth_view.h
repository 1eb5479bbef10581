#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <c10/core/ScalarType.h>

#include "runtime/weights/pickle.h"

// How `torch.save` describes tensors. Whatever here reads a description throws InputError for a bad
// one, which the caller completes with the file's name.

namespace keel {

/// The longest name of a tensor, a storage or a class.
inline constexpr std::size_t kMaxPthName = 1024;

/// The array behind one or more tensors.
struct PthStorage {
  std::string_view key{};
  c10::ScalarType type = c10::kByte;
  /// Where the tensors' own offsets count from. Early releases had views of storages too.
  std::int64_t offset = 0;

  static bool is_one(const PickleValue& value);
  static PthStorage read(const PickleValue& value);

  /// These convert between scalar types and storage classes such as "FloatStorage".
  static c10::ScalarType type_of(std::string_view storage_class);
  static std::string_view class_of(c10::ScalarType type);
};

/// A tensor, as a part of its storage.
struct PthView {
  PthStorage storage{};
  std::int64_t offset = 0;
  std::vector<std::int64_t> shape{};
  std::vector<std::int64_t> strides{};

  /// Whether `value` is a call that would make a tensor, even of a kind that `read` refuses.
  static bool is_one(const PickleValue& value);
  static PthView read(const PickleValue& value, std::string_view name);

  bool is_empty() const;
  /// Whether every element lies in a storage of `length` elements.
  bool fits(std::int64_t length) const;
};

/// The tensor in a Parameter, or else `value` itself.
const PickleValue& without_parameter(const PickleValue& value);

/// A size, stride or offset, which must be plausible.
std::int64_t checked_extent(std::int64_t extent);
std::int64_t read_extent(const PickleValue& value);
void check_dimensions(std::size_t count);

}  // namespace keel
