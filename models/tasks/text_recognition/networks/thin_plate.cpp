// The rectifier of Shi et al., 2019, "ASTER: An Attentional Scene Text Recognizer with Flexible
// Rectification". It matches MMOCR's STN.
#include <ATen/ATen.h>

#include "models/nn/batch_norm.h"
#include "models/nn/branches.h"
#include "models/nn/conv_module.h"
#include "models/nn/linear.h"
#include "models/ops/conv/pooling.h"
#include "models/ops/resize/deformable.h"
#include "models/ops/resize/resample.h"
#include "models/tasks/text_recognition/networks/recognizer.h"
#include "models/tasks/text_recognition/parts.h"

namespace keel::text_recognition {
namespace {

// [count, 2]: points along the top edge and then the bottom edge, as x and y from 0 to 1.
at::Tensor edge_points(std::int64_t count, double margin_x, double margin_y) {
  const at::Tensor x = at::linspace(margin_x, 1 - margin_x, count / 2, at::kDouble).repeat(2);
  return at::stack({x, at::tensor({margin_y, 1 - margin_y}).repeat_interleave(count / 2)}, 1);
}

// Bends an image by the thin-plate spline that takes given points to fixed ones. Its buffers follow
// from its options, and upstream stores them.
class ThinPlate final : public Layer {
 public:
  ThinPlate(Size size, at::Tensor targets)
      : size_(size),
        targets_(std::move(targets)),
        inverse_(register_buffer("inverse_kernel", at::empty({count() + 3, count() + 3}))),
        padding_(register_buffer("padding_matrix", at::empty({3, 2}))),
        basis_(register_buffer("target_coordinate_repr",
                               at::empty({size.height * size.width, count() + 3}))),
        stored_targets_(register_buffer("target_control_points", at::empty({count(), 2}))) {}

  std::int64_t count() const { return targets_.size(0); }

  void reset(RandomKey /*key*/) override {
    const at::Tensor top = basis_at(targets_);
    inverse_.copy_(
        at::cat({top, at::constant_pad_nd(top.slice(1, count()).t(), {0, 3})}).inverse());
    padding_.zero_();
    const auto steps = [](std::int64_t length) { return at::linspace(0, 1, length, at::kDouble); };
    basis_.copy_(basis_at(at::cartesian_prod({steps(size_.height), steps(size_.width)}).flip(1)));
    stored_targets_.copy_(targets_);
  }

  /// `points` are [N, count, 2]. Places stay in the weights' precision.
  at::Tensor forward(const at::Tensor& images, const at::Tensor& points,
                     const ForwardContext& context) const {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const at::Tensor shares =
        basis_
            .matmul(inverse_.matmul(at::cat({points, padding_.expand({points.size(0), 3, 2})}, 1)))
            .clamp(0, 1);
    const at::Tensor places = at::stack({shares.select(2, 0) * (images.size(3) - 1),
                                         shares.select(2, 1) * (images.size(2) - 1)},
                                        2)
                                  .view({images.size(0), -1, 1, 1, 1, 2});
    const at::Tensor pixels =
        sample_deformably(as_tokens(images).unsqueeze(2), map_size(images), places,
                          places.new_ones(places.sizes().slice(0, 5)));
    return context.output(
        *this,
        as_maps(pixels.view({images.size(0), size_.height, size_.width, -1})).to(images.dtype()));
  }

 private:
  // For each place: r^2 log r to each target, then 1, x and y.
  at::Tensor basis_at(const at::Tensor& places) const {
    const at::Tensor squares = (places.unsqueeze(1) - targets_).square().sum(2);
    return at::cat({at::xlogy(squares, squares) / 2, places.new_ones({places.size(0), 1}), places},
                   1);
  }

  Size size_;
  at::Tensor targets_;
  at::Tensor inverse_;
  at::Tensor padding_;
  at::Tensor basis_;
  at::Tensor stored_targets_;
};

// A small network finds the text's edges in a thumbnail of the image.
class SpatialTransformer final : public Rectifier {
 public:
  SpatialTransformer(const Options& options, std::int64_t channels)
      : init_(options, "{type: Xavier, layer: Conv2d}") {
    options.supports_only("in_channels", std::to_string(channels));
    options.supports_only("resized_image_size", "[32, 64]");
    const auto sides = options.tuple<std::int64_t>("output_image_size", {32, 100}, {2, 4096});
    size_ = {sides[0], sides[1]};
    const auto count = options.get_or<std::int64_t>("num_control_points", 20, {4, 256});
    if (count % 2 != 0) options.fail("num_control_points", "must be even");
    const auto margins = options.tuple<double>("margins", {0.05, 0.05}, {0, 0.49});
    spline_ = add<ThinPlate>("tps", size_, edge_points(count, margins[0], margins[1]));

    const auto convs = add<Layer>("stn_convnet");
    for (const std::int64_t width : {32, 64, 128, 256, 256, 256}) {
      convs_.push_back(convs->add<ConvModule>(std::to_string(2 * convs_.size()),
                                              ConvShape{std::exchange(channels, width), width, 3},
                                              NormConfig{}, Activation::relu));
    }
    const auto hidden = add<Layer>("stn_fc1");
    hidden_ = hidden->add<Linear>("0", 2 * channels, 512);
    norm_ = hidden->add<BatchNorm>("1", 512, NormConfig{});
    points_ = add<Linear>("stn_fc2", 512, 2 * count);
  }

  Size output_size() const override { return size_; }

  // It starts by taking nearly the whole image.
  void initialize(const InitContext& context) override {
    const TensorMap last = points_->weights();
    last.at("weight").zero_();
    last.at("bias").copy_(edge_points(spline_->count(), 0.01, 0.01).flatten());
    init_.apply(*this, context);
  }

  at::Tensor forward(const at::Tensor& images, const ForwardContext& context) const override {
    at::Tensor x = resize_bilinear(images, {32, 64}, /*align_corners=*/true, context.compute.tuned);
    for (const auto& conv : convs_)
      x = conv->forward(conv == convs_.front() ? x : max_pool(x, {2, 2}, context.compute), context);
    x = norm_->forward_rows(hidden_->forward(x.flatten(1), context), context, /*relu=*/true);
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const at::Tensor points = points_->forward(0.1 * x.to(context.compute.weight_dtype()), context);
    return spline_->forward(images, points.unflatten(1, {-1, 2}), context);
  }

 private:
  InitConfig init_;
  Size size_{};
  std::shared_ptr<ThinPlate> spline_;
  std::vector<std::shared_ptr<ConvModule>> convs_;
  std::shared_ptr<Linear> hidden_;
  std::shared_ptr<BatchNorm> norm_;
  std::shared_ptr<Linear> points_;
};

}  // namespace

void register_rectifier(Registry& registry) {
  registry.add<Rectifier, SpatialTransformer>("mmocr.STN");
}

}  // namespace keel::text_recognition
