#pragma once

#include <array>
#include <vector>

#include "models/text/record.h"
#include "runtime/config/options.h"

namespace keel::text_detection {

/// [H, W] bool: each text's core (its shrunk polygon), and the pixels that count in the loss.
inline constexpr const char* kCores = "gt_shrink";
inline constexpr const char* kCoresKnown = "gt_shrink_mask";
/// The threshold map, [H, W] float32 and highest on each text's outline, and its bool mask: the
/// pixels in or near a text.
inline constexpr const char* kThresholds = "gt_thr";
inline constexpr const char* kThresholdsKnown = "gt_thr_mask";
inline constexpr std::array kDbMaps{kCores, kCoresKnown, kThresholds, kThresholdsKnown};

/// Draws the maps that DBNet learns.
class DbTargets {
 public:
  /// Reads the options of DBModuleLoss.
  explicit DbTargets(const Options& options);

  /// A text that is too thin to shrink counts as ignored.
  Fields draw(const std::vector<text::Region>& regions, Size size) const;

 private:
  /// How far a text's polygon shrinks to its core, and grows to its border.
  double margin_of(const text::Polygon& polygon, double slack) const;
  text::Polygon core_of(const text::Region& region) const;
  void draw_border(const text::Polygon& polygon, const Fields& maps) const;

  double shrink_ratio_;
  double lowest_;
  double highest_;
  double least_side_;
  bool measures_truncated_;
};

}  // namespace keel::text_detection
