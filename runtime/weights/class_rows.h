// Loading the rows of a model's last layers by the names of their classes.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "runtime/core/classes.h"
#include "runtime/core/tensors.h"

namespace keel {

/// How the rows of a layer's weight and bias belong to classes.
struct ClassRows {
  /// In `axes`, an axis with an entry for each class.
  static constexpr std::int64_t kClasses = 0;

  /// The shape that the rows were flattened from, such as {anchors, kClasses} or {kClasses, 4}.
  std::vector<std::int64_t> axes{kClasses};
  /// How many entries follow the classes on their axis, as the background does.
  std::int64_t background = 0;

  /// A copy of `own` with the rows of `stored` for the classes that both have. `places` gives each
  /// class's place among the `stored_count` stored ones. The result is an undefined tensor if a
  /// shape does not fit.
  at::Tensor merge(const at::Tensor& own, const at::Tensor& stored,
                   const std::vector<std::int64_t>& places, std::int64_t stored_count) const;
};

/// The classes of a model's outputs, and the tensors that have rows for them.
struct ClassOutputs {
  Classes classes{};
  std::vector<std::pair<at::Tensor, ClassRows>> tensors{};

  /// Null if the tensor has no rows for classes.
  const ClassRows* rows_of(const at::Tensor& tensor) const;
};

}  // namespace keel
