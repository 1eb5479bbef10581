#pragma once

#include <cstddef>
#include <vector>

#include "models/text/record.h"
#include "runtime/config/options.h"
#include "runtime/core/json.h"

namespace keel::text_detection {

/// Finds the texts in a map of their cores.
class DbPostprocessor {
 public:
  /// Reads the head's `postprocessor`.
  explicit DbPostprocessor(const Options& head);

  /// `probabilities` is [H, W] on the host. Corners are divided by `scale`.
  std::vector<text::Region> operator()(const at::Tensor& probabilities, Point scale) const;
  /// Its options, by their names in a config.
  Json settings() const;

 private:
  text::Polygon widen(const text::Polygon& core) const;

  bool as_quads_;
  double pixel_threshold_;
  double least_score_;
  double least_width_;
  double widening_;
  double tolerance_;
  std::size_t most_;
};

}  // namespace keel::text_detection
