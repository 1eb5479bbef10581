#include "models/tasks/detection/networks/regions/mask_head.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/head_options.h"

namespace keel::detection {
namespace {

// The pixels along one axis that a pasted mask may reach. Each reads two neighbours of the small
// mask, which has a border of zeros.
struct PastedAxis {
  PastedAxis(double from, double to, std::int64_t pixels, std::int64_t bins)
      : first(std::lround(std::clamp(std::floor(from) - 1, 0.0, static_cast<double>(pixels)))) {
    const double end = std::min(std::ceil(to) + 1, static_cast<double>(pixels));
    const auto length = static_cast<double>(bins);
    for (std::int64_t pixel = first; static_cast<double>(pixel) < end; ++pixel) {
      const double centre = static_cast<double>(pixel) + 0.5;
      const double share = to > from ? (centre - from) / (to - from) : 0.5;
      const double place = std::clamp(share * length + 0.5, 0.0, length + 1);
      const auto before = static_cast<std::int64_t>(std::min(place, length));
      taps.emplace_back(before, place - static_cast<double>(before));
    }
  }

  std::int64_t first;
  /// The first neighbour, and the weight of the second.
  std::vector<std::pair<std::int64_t, double>> taps;
};

}  // namespace

MaskHead::MaskHead(const Options& options, const Context& context)
    : classes_(read_class_count(options, context.classes)),
      loss_(context.registry.build<MaskLoss>(
          Defaults("loss_mask: {type: CrossEntropyLoss}").section(options, "loss_mask"), {})),
      convolutions_(add<Sequential>("convs")) {
  options.supports_only("predictor_cfg", "{type: Conv}");
  options.supports_only("init_cfg", "null");
  options.inapplicable({"roi_feat_size"});
  std::int64_t channels = read_shared_channels(options, "in_channels", {context.shape[0]});
  const auto hidden = options.get_or<std::int64_t>("conv_out_channels", 256, {1, 8192});
  const auto kernel_size = options.get_or<std::int64_t>("conv_kernel_size", 3, {1, 15});
  if (kernel_size % 2 == 0) options.fail("conv_kernel_size", "must be odd");
  const ConvModuleConfig convs{ConvModule::read_norm(options), Activation::relu};
  for (auto left = options.get_or<std::int64_t>("num_convs", 4, {0, 64}); left > 0; --left) {
    convolutions_->append(convs.make({std::exchange(channels, hidden), hidden, kernel_size}));
  }

  const Options upsampling = options.section("upsample_cfg");
  upsampling.one_of("type", {"deconv"});
  const auto factor = upsampling.get_or<std::int64_t>("scale_factor", 2, {1, 16});
  upsampling_ = add<UpConv>("upsample", channels, hidden, factor);
  mask_size_ = {context.shape[1] * factor, context.shape[2] * factor};

  const bool one_mask = options.get_or("class_agnostic", false);
  to_logits_ = add<Conv2d>("conv_logits", ConvShape{hidden, one_mask ? 1 : classes_, 1},
                           ConvStyle{.bias = true});
  if (!one_mask) to_logits_->class_rows = ClassRows{};
}

void MaskHead::initialize(const InitContext& context) {
  InitConfig::from_yaml("{type: Kaiming, override: [{name: upsample}, {name: conv_logits}]}")
      .apply(*this, context);
}

at::Tensor MaskHead::forward(const at::Tensor& regions, const at::Tensor& labels,
                             const ForwardContext& context) const {
  const at::Tensor enlarged =
      upsampling_->forward(convolutions_->forward(regions, context), context);
  const at::Tensor all = to_logits_->forward(enlarged.relu(), context).permute({0, 2, 3, 1});
  const at::Tensor classes = labels.clamp(0, all.size(3) - 1).view({-1, 1, 1, 1});
  return all.gather(3, classes.expand_as(all.narrow(3, 0, 1)))
      .squeeze(3)
      .to(context.compute.weight_dtype());
}

at::Tensor MaskHead::loss(const at::Tensor& logits, const at::Tensor& wanted,
                          const at::Tensor& is_real) const {
  return loss_->average((loss_->each(logits, wanted) * is_real).sum(), is_real.sum().clamp_min_(1));
}

RunMask paste_mask(const at::Tensor& probabilities, const std::array<double, 4>& box, Size size,
                   double threshold) {
  const at::Tensor bordered = at::constant_pad_nd(probabilities.to(at::kDouble), {1, 1, 1, 1});
  const auto values = bordered.accessor<double, 2>();
  const PastedAxis across(box[0], box[2], size.width, probabilities.size(1));
  const PastedAxis down(box[1], box[3], size.height, probabilities.size(0));
  const auto blend = [](double a, double b, double share) { return a + share * (b - a); };
  RunMask mask;
  std::vector<double> column(bordered.size(0));
  for (std::int64_t x = across.first; const auto& [left, to_right] : across.taps) {
    for (std::int64_t i = 0; i < bordered.size(0); ++i)
      column[i] = blend(values[i][left], values[i][left + 1], to_right);
    std::int64_t top = down.first;
    std::int64_t y = down.first;
    for (const auto& [above, to_below] : down.taps) {
      if (!(blend(column[above], column[above + 1], to_below) >= threshold))
        mask.add(x, std::exchange(top, y + 1), y);
      ++y;
    }
    mask.add(x++, top, y);
  }
  return mask;
}

}  // namespace keel::detection
