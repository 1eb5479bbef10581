#include "models/tasks/text_detection/networks/db_postprocessor.h"

#include <ATen/ATen.h>

#include "models/tasks/text_detection/networks/contours.h"
#include "models/text/geos.h"

namespace keel::text_detection {

DbPostprocessor::DbPostprocessor(const Options& head) {
  const Options options = head.section("postprocessor");
  options.one_of("type", {"DBPostprocessor"});
  options.supports_only("rescale_fields", "[polygons]");
  // Upstream's head asks for quads, but its postprocessor's own default is polygons.
  as_quads_ = options.choice<bool>("text_repr_type", {{"quad", true}, {"poly", false}},
                                   !head.has("postprocessor"));
  pixel_threshold_ = options.get_or("mask_thr", 0.3, kFraction);
  least_score_ = options.get_or("min_text_score", 0.3, kFraction);
  least_width_ = options.get_or("min_text_width", 5.0, kNonNegative);
  widening_ = options.get_or("unclip_ratio", 1.5, {0, 100});
  tolerance_ = options.get_or("epsilon_ratio", 0.01, kFraction);
  // Upstream takes one more than `max_candidates`.
  most_ = options.get_or<std::int64_t>("max_candidates", 3000, kCountOrZero) + 1;
}

Json DbPostprocessor::settings() const {
  return {{"text_repr_type", as_quads_ ? "quad" : "poly"},
          {"mask_thr", pixel_threshold_},
          {"min_text_score", least_score_},
          {"min_text_width", least_width_},
          {"unclip_ratio", widening_},
          {"epsilon_ratio", tolerance_},
          {"max_candidates", most_ - 1}};
}

text::Polygon DbPostprocessor::widen(const text::Polygon& core) const {
  text::Polygon outline =
      text::offset(core, text::area_of(core) * widening_ / text::perimeter_of(core));
  if (!as_quads_ || outline.empty()) return outline;
  const TightRectangle quad = tight_rectangle(outline);
  return quad.short_side >= least_width_ ? quad.corners : text::Polygon();
}

std::vector<text::Region> DbPostprocessor::operator()(const at::Tensor& probabilities,
                                                      Point scale) const {
  const at::Tensor scores = probabilities.to(at::kFloat).contiguous();
  const at::Tensor cores = (probabilities > pixel_threshold_).contiguous();
  std::vector<text::Region> found;
  for (const text::Polygon& core : trace_outlines(cores, tolerance_, most_)) {
    if (core.size() < 4) continue;
    const double score = mean_within(scores, core);
    if (!(score >= least_score_)) continue;
    text::Polygon outline = widen(core);
    if (outline.size() < 4) continue;
    for (Point& corner : outline) corner = {corner.x / scale.x, corner.y / scale.y};
    found.push_back({.polygon = std::move(outline), .score = static_cast<float>(score)});
  }
  return found;
}

}  // namespace keel::text_detection
