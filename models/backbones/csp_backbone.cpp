#include "models/backbones/csp_backbone.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/ops/conv/pooling.h"
#include "runtime/model/recompute.h"

namespace keel {
namespace {

// SPPBottleneck: joins a map with its maxima over windows of several sizes.
class SpatialPyramidPooling final : public MapLayer {
 public:
  SpatialPyramidPooling(std::int64_t channels, std::vector<std::int64_t> windows,
                        const ConvModuleConfig& convs)
      : windows_(std::move(windows)) {
    const std::int64_t half = std::max(channels / 2, 1L);
    narrow_ = register_module("conv1", convs.make_pointwise(channels, half));
    join_ =
        register_module("conv2", convs.make_pointwise(half * (std::ssize(windows_) + 1), channels));
  }

  // The maximum over a wide window is the maximum of those over narrower ones, which costs less.
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    std::vector<at::Tensor> parts{narrow_->forward(maps, context)};
    for (std::int64_t covered = 1; const std::int64_t window : windows_) {
      const std::int64_t rest = window >= covered ? window - covered + 1 : window;
      parts.push_back(max_pool(window >= covered ? parts.back() : parts.front(),
                               {rest, 1, rest / 2}, context.compute));
      covered = window;
    }
    return join_->forward(at::cat(parts, 1), context);
  }

 private:
  std::vector<std::int64_t> windows_;
  std::shared_ptr<ConvModule> narrow_;
  std::shared_ptr<ConvModule> join_;
};

std::vector<std::int64_t> read_pooling_windows(const Options& options, CspFamily family) {
  const char* key = family == CspFamily::darknet ? "spp_kernal_sizes" : "spp_kernel_sizes";
  auto windows = options.get_or<std::vector<std::int64_t>>(key, {5, 9, 13}, {1, 255});
  if (std::ranges::any_of(windows, [](std::int64_t side) { return side % 2 == 0; })) {
    options.fail(key, "must be odd");
  }
  return windows;
}

// YOLOX's Focus: each square of four pixels becomes one pixel, column by column.
at::Tensor fold_pixels(const at::Tensor& images, bool tuned) {
  if (images.size(2) % 2 != 0 || images.size(3) % 2 != 0) {
    throw InputError(
        "CSPDarknet needs even sides, and a batch is {} x {}\nSet "
        "data_preprocessor.pad_size_divisor to 32.",
        images.size(3), images.size(2));
  }
  const at::Tensor squares = images.unflatten(3, {-1, 2}).unflatten(2, {-1, 2});
  const at::Tensor folded = squares.permute({0, 2, 4, 5, 3, 1}).flatten(3).permute({0, 3, 1, 2});
  return tuned ? folded : folded.contiguous();
}

}  // namespace

CspBackbone::CspBackbone(const Options& options, const Context& context, CspFamily family)
    : init_(options, CspStyle::kInit),
      norm_eval_(options.get_or("norm_eval", false)),
      folds_pixels_(family == CspFamily::darknet) {
  read_backbone_basics(options, context, init_);
  options.supports_only("arch_ovewrite", "null");
  const CspStyle style = CspStyle::read(options, family);
  const double widen = options.get_or("widen_factor", 1.0, {1.0 / 32, 8});
  const double deepen = options.get_or("deepen_factor", 1.0, {0, 8});
  const bool has_attention = family == CspFamily::next && options.get_or("channel_attention", true);

  // Each stage's channels and blocks, before the two factors.
  const double deep = family == CspFamily::darknet ? 9 : 6;
  std::vector<std::pair<double, double>> layout{{128, 3}, {256, deep}, {512, deep}, {1024, 3}};
  if (options.one_of("arch", {"P5", "P6"}) == "P6") layout.insert(layout.end() - 1, {768, 3});

  add_stem(context.in_channels, 64 * widen, style);
  for (const auto& [width, depth] : layout) {
    const auto channels = static_cast<std::int64_t>(width * widen);
    const bool is_last = stages_.size() == layout.size();
    const auto stage = add<Sequential>(fmt::format("stage{}", stages_.size()));
    stage->append(style.convs.make({stages_.back().channels, channels, 3, 2}));
    if (is_last)
      stage->emplace<SpatialPyramidPooling>(channels, read_pooling_windows(options, family),
                                            style.convs);
    stage->emplace<CspLayer>(CspShape{channels, channels, std::max(std::lrint(depth * deepen), 1L),
                                      !is_last, has_attention},
                             style);
    stages_.push_back({stage, channels});
  }

  const auto last = static_cast<double>(layout.size());
  out_indices_ = options.one_or_many<std::int64_t>("out_indices", {2, 3, 4}, {0, last});
  if (out_indices_.empty()) options.fail("out_indices", "is empty");
  const auto frozen_stages = options.get_or<std::int64_t>("frozen_stages", -1, {-1, last});
  for (std::int64_t i = 0; i <= frozen_stages; ++i)
    frozen_.emplace_back(stages_[i].layers.get())->freeze();
}

void CspBackbone::add_stem(std::int64_t in_channels, double channels, const CspStyle& style) {
  const auto whole = static_cast<std::int64_t>(channels);
  const ConvModuleConfig convs = style.convs.separable_if(false);
  const auto stem = add<Sequential>("stem");
  if (folds_pixels_) {
    stem->append(convs.make({4 * in_channels, whole, 3}), "conv");
  } else {
    stem->append(convs.make({in_channels, whole / 2, 3, 2}));
    stem->append(convs.make({whole / 2, whole / 2, 3}));
    stem->append(convs.make({whole / 2, whole, 3}));
  }
  stages_.push_back({stem, whole});
}

std::vector<std::int64_t> CspBackbone::out_channels() const {
  std::vector<std::int64_t> channels;
  for (std::int64_t i = 0; i < std::ssize(stages_); ++i) {
    if (std::ranges::count(out_indices_, i) > 0) channels.push_back(stages_[i].channels);
  }
  return channels;
}

Features CspBackbone::forward(const at::Tensor& images, const ForwardContext& context) const {
  at::Tensor x = folds_pixels_ ? fold_pixels(images, context.compute.tuned) : images;
  Features features;
  for (std::int64_t i = 0; i < std::ssize(stages_); ++i) {
    for (const auto& layer : stages_[i].layers->steps()) x = run_block(*layer, x, context);
    if (std::ranges::count(out_indices_, i) > 0) features.push_back(x);
  }
  return features;
}

void CspBackbone::train(bool on) {
  Backbone::train(on);
  keep_evaluating(*this, frozen_, norm_eval_);
}

}  // namespace keel
