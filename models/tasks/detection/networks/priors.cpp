#include "models/tasks/detection/networks/priors.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/ops/boxes/measures.h"
#include "runtime/device/graph.h"
#include "runtime/device/transfer.h"
#include "runtime/model/tracing.h"

namespace keel::detection {
namespace {

constexpr std::size_t kSizesKept = 32;
constexpr Bounds kFactor{0, 1e4, true};

at::Tensor read_factors(const Options& options, std::string_view key) {
  const auto values = options.get<std::vector<double>>(key, kFactor);
  if (values.empty() || values.size() > 64) options.fail(key, "must have 1 to 64 values");
  return at::tensor(values, at::kFloat);
}

at::Tensor read_scales(const Options& options) {
  const auto base = options.find<double>("octave_base_scale", kFactor);
  if (!base) return read_factors(options, "scales");
  if (options.has("scales")) options.fail("scales", "cannot go with octave_base_scale");
  const auto count = options.get<std::int64_t>("scales_per_octave", {1, 64});
  return (at::exp2(at::arange(count, at::kDouble) / count) * *base).to(at::kFloat);
}

}  // namespace

at::Tensor Priors::usable(const ImageMetas& images, double border) const {
  const at::Tensor inside = cells.lt(images.padded_sizes.unsqueeze(1));
  if (border >= 0) {
    inside.logical_and_(boxes.narrow(1, 0, 2).ge(-border));
    inside.logical_and_(boxes.narrow(1, 2, 2).lt(images.sizes.unsqueeze(1) + border));
  }
  return inside.select(2, 0) & inside.select(2, 1);
}

at::Tensor Priors::by_level(const std::vector<double>& values) const {
  return upload(at::tensor(values).to(boxes.dtype()), boxes.device()).index_select(0, levels);
}

PriorGenerator::PriorGenerator(const Options& options, const Context& context,
                               std::vector<std::int64_t> fallback) {
  const auto strides = options.get_or("strides", std::move(fallback), {1, 4096});
  if (strides.empty()) options.fail_missing("strides");
  if (std::ssize(strides) != context.levels) {
    options.fail("strides", fmt::format("has {} values, and the neck gives {} maps", strides.size(),
                                        context.levels));
  }
  strides_.assign(strides.begin(), strides.end());
}

PointGenerator::PointGenerator(const Options& options, const Context& context, double offset,
                               std::vector<std::int64_t> default_strides)
    : PriorGenerator(options, context, std::move(default_strides)) {
  for (const double stride : strides()) add_level(at::full({1, 4}, offset * stride, at::kFloat));
}

// The arithmetic is upstream's, in float32, since an anchor's last bit can decide a tie.
AnchorGenerator::AnchorGenerator(const Options& options, const Context& context)
    : PriorGenerator(options, context) {
  options.supports_only("centers", "null");
  options.inapplicable({"use_box_type"});
  const at::Tensor scales = read_scales(options);
  const at::Tensor tall = read_factors(options, "ratios").sqrt();
  const bool scale_major = options.get_or("scale_major", true);
  const double offset = options.get_or("center_offset", 0.0, kFraction);
  for (const double size : options.tuple("base_sizes", strides(), kFactor)) {
    const auto half = [&](const at::Tensor& stretch) {
      const at::Tensor sides =
          scale_major ? at::outer(size * stretch, scales) : at::outer(size * scales, stretch);
      return sides.flatten() / 2;
    };
    const at::Tensor reach = at::stack({half(1 / tall), half(tall)}, 1);
    add_level(at::cat({-reach, reach}, 1) + offset * size);
  }
}

double PriorGenerator::best_overlap(double width, double height) const {
  const at::Tensor sides = sides_of(at::cat(shapes_));
  const at::Tensor shared = sides.minimum(at::tensor({width, height})).prod(1);
  return (shared / (sides.prod(1) + width * height - shared)).max().item<double>();
}

Priors PriorGenerator::over(const Features& maps, c10::ScalarType dtype) const {
  if (is_traced()) return lay_out(maps, dtype);
  std::vector<std::int64_t> sizes{static_cast<std::int64_t>(dtype)};
  for (const at::Tensor& map : maps) sizes.insert(sizes.end(), {map.size(2), map.size(3)});
  if (!recent_.contains(sizes)) {
    if (recent_.size() == kSizesKept) recent_.clear();
    recent_.emplace(sizes, lay_out(maps, dtype));
  }
  const Priors& priors = recent_.at(sizes);
  for (const at::Tensor& part : {priors.boxes, priors.cells, priors.levels, priors.strides})
    GraphSources::keep(part);
  return priors;
}

Priors PriorGenerator::lay_out(const Features& maps, c10::ScalarType dtype) const {
  const c10::Device device = maps[0].device();
  std::vector<at::Tensor> boxes;
  std::vector<at::Tensor> cells;
  std::vector<at::Tensor> levels;
  std::vector<std::int64_t> counts;
  for (std::size_t i = 0; i < maps.size(); ++i) {
    const auto steps = [&](int axis) {
      return at::arange(0, static_cast<double>(maps[i].size(axis)) * strides_[i], strides_[i],
                        at::device(device).dtype(dtype));
    };
    const std::vector<at::Tensor> grid = at::meshgrid({steps(3), steps(2)}, "xy");
    const at::Tensor corners = at::stack({grid[0], grid[1], grid[0], grid[1]}, 2).view({-1, 1, 4});
    boxes.push_back((corners + upload(shapes_[i], device)).view({-1, 4}));
    cells.push_back(corners.narrow(2, 0, 2).expand({-1, per_cell(), 2}).reshape({-1, 2}));
    counts.push_back(boxes.back().size(0));
    levels.push_back(
        at::full({counts.back()}, std::ssize(levels), at::device(device).dtype(at::kLong)));
  }
  Priors priors{at::cat(boxes), at::cat(cells), at::cat(levels), {}, counts};
  priors.strides = priors.by_level(strides_);
  return priors;
}

}  // namespace keel::detection
