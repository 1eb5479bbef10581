// The point fusion of Sindagi et al., 2019, "MVX-Net: Multimodal VoxelNet for 3D Object Detection".
// It matches MMDetection3D's PointFusion.
#include "models/tasks/detection3d/networks/point_fusion.h"

#include <numeric>

#include <ATen/ATen.h>

#include "models/nn/head_options.h"
#include "models/ops/random/dropout.h"

namespace keel::detection3d {

PointFusion::PointFusion(const Options& options, const Context& context)
    : init_(options),
      levels_(options.one_or_many<std::int64_t>("img_levels", {3}, kNonNegative)),
      out_channels_(options.get<std::int64_t>("out_channels", {1, 8192})),
      dropout_(options.get_or("dropout_ratio", 0.0, kFraction)),
      relu_(options.get_or("activate_out", true)),
      interpolates_(options.get_or("aligned", true)),
      aligns_corners_(options.get_or("align_corners", true)),
      repeats_border_(options.one_of("padding_mode", {"zeros", "border"}) == "border") {
  options.one_of("coord_type", {"LIDAR"});
  options.supports_only("act_cfg", "null");
  const std::vector<std::int64_t>& maps = context.image_channels;
  if (levels_.empty() || std::ranges::max(levels_) >= std::ssize(maps)) {
    options.fail("img_levels",
                 fmt::format("must choose among the image's {} maps, from 0", maps.size()));
  }
  std::vector<std::int64_t> chosen = levels_;
  for (std::int64_t& level : chosen) level = maps[level];
  auto stated = options.one_or_many("img_channels", chosen);
  if (stated.size() == 1) stated.resize(chosen.size(), stated[0]);
  if (stated != chosen)
    options.fail("img_channels", fmt::format("must be {}\nIt may be left out.", chosen));
  read_shared_channels(options, "pts_channels", {context.point_channels});

  const auto middle = options.get<std::int64_t>("mid_channels", {1, 8192});
  const auto norm = ConvModule::read_norm(options);
  if (options.get_or("lateral_conv", true)) {
    const auto laterals = add<Layer>("lateral_convs");
    for (std::int64_t& channels : chosen) {
      laterals_.push_back(laterals->add<ConvModule>(std::to_string(laterals_.size()),
                                                    ConvShape{channels, middle, 3}, norm,
                                                    Activation::none));
      channels = middle;
    }
  }
  const auto add_rows = [&](const char* name, std::int64_t in_channels, bool relu) {
    return add<RowLayer>(name, in_channels, out_channels_, kSlowNorm,
                         RowLayer::Style{.bias = true, .relu = relu});
  };
  of_image_ = add_rows("img_transform", std::reduce(chosen.begin(), chosen.end()), false);
  of_points_ = add_rows("pts_transform", context.point_channels, false);
  if (options.get_or("fuse_out", false)) of_sum_ = add_rows("fuse_conv", out_channels_, true);
}

at::Tensor PointFusion::forward(const at::Tensor& rows, const Cloud& cloud, const Features& maps,
                                const ForwardContext& context) const {
  std::vector<at::Tensor> seen;
  for (std::size_t i = 0; i < levels_.size(); ++i) {
    const at::Tensor& map = maps[levels_[i]];
    seen.push_back(sample(laterals_.empty() ? map : laterals_[i]->forward(map, context), cloud,
                          rows.scalar_type()));
  }
  at::Tensor sum = of_image_->forward(at::cat(seen, 1), context);
  if (is_training()) sum = dropout(sum, dropout_, context.key.fold(path()));
  sum = sum + of_points_->forward(rows, context);
  if (relu_) sum.relu_();
  return of_sum_ ? of_sum_->forward(sum, context) : sum;
}

at::Tensor PointFusion::sample(const at::Tensor& map, const Cloud& cloud,
                               c10::ScalarType dtype) const {
  // The two rows or columns on either side of each point, [P, 2], and their weights.
  const auto neighbours = [&](int axis, std::int64_t length) {
    const at::Tensor share = cloud.pixels.narrow(1, axis, 1);
    at::Tensor place = aligns_corners_ ? share * (length - 1) : share * length - 0.5;
    if (repeats_border_) place.clamp_(0, length - 1);
    if (!interpolates_) place.round_();
    const at::Tensor lines = place.floor() + at::arange(2, place.options());
    const at::Tensor inside = lines.clamp(0, length - 1);
    return std::pair(inside.to(at::kLong),
                     ((1 - (lines - place).abs()) * (lines == inside)).to(dtype));
  };
  const auto [columns, column_weights] = neighbours(0, map.size(3));
  const auto [lines, line_weights] = neighbours(1, map.size(2));
  const at::Tensor starts = (cloud.samples.unsqueeze(1) * map.size(2) + lines) * map.size(3);
  const at::Tensor taps = (starts.unsqueeze(2) + columns.unsqueeze(1)).flatten();
  const at::Tensor weights = (line_weights.unsqueeze(2) * column_weights.unsqueeze(1)).flatten(1);
  const at::Tensor read = map.permute({0, 2, 3, 1}).flatten(0, 2).to(dtype).index_select(0, taps);
  return (read.view({weights.size(0), 4, map.size(1)}) * weights.unsqueeze(2)).sum(1);
}

}  // namespace keel::detection3d
