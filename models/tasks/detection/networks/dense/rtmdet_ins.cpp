// RTMDet with instance masks. Each prior predicts the weights of a tiny network that turns shared
// maps into its mask, as in Tian et al., 2020, "Conditional Convolutions for Instance
// Segmentation". It matches MMDetection's RTMDetInsSepBNHead.
#include <cmath>

#include <ATen/ATen.h>

#include "models/ops/resize/resample.h"
#include "models/tasks/detection/networks/dense/rtmdet.h"
#include "models/tasks/detection/networks/detector.h"
#include "runtime/device/transfer.h"
#include "runtime/model/recompute.h"

namespace keel::detection {
namespace {

// MaskFeatModule: makes the shared maps, at the finest level's size.
class PrototypeNetwork final : public Sequential {
 public:
  PrototypeNetwork(std::int64_t levels, std::int64_t in, std::int64_t hidden,
                   std::int64_t prototypes, const ConvModuleConfig& convs) {
    append(std::make_shared<Conv2d>(ConvShape{levels * in, in, 1}, ConvStyle{.bias = true}),
           "fusion_conv");
    append(std::make_shared<Tower>(in, hidden, 4, convs), "stacked_convs");
    append(std::make_shared<Conv2d>(ConvShape{hidden, prototypes, 1}, ConvStyle{.bias = true}),
           "projection");
  }

  at::Tensor forward_levels(Features maps, const ForwardContext& context) const {
    for (std::size_t i = 1; i < maps.size(); ++i) {
      maps[i] = resize_bilinear(maps[i], map_size(maps[0]), /*align_corners=*/false,
                                context.compute.tuned);
    }
    return forward(at::cat(maps, 1), context);
  }
};

// The tiny network: 1x1 convolutions over a pixel's place and its prototypes.
class DynamicConvs {
 public:
  explicit DynamicConvs(const Options& options)
      : widths_(options.get_or<std::int64_t>("num_dyconvs", 3, {2, 16}) + 1,
                options.get_or<std::int64_t>("dyconv_channels", 8, {1, 256})) {
    widths_.front() = options.get_or<std::int64_t>("num_prototypes", 8, {1, 256}) + 2;
    widths_.back() = 1;
  }

  std::int64_t prototype_count() const { return widths_.front() - 2; }
  /// All the layers' weights come first, and then their biases.
  std::vector<std::int64_t> weight_counts() const {
    std::vector<std::int64_t> counts;
    for (std::size_t i = 1; i < widths_.size(); ++i) counts.push_back(widths_[i - 1] * widths_[i]);
    counts.insert(counts.end(), widths_.begin() + 1, widths_.end());
    return counts;
  }

  /// The logits [M, H, W] of M masks, each with its `prototypes` [M, P, H, W] at `stride`, its
  /// `weights`, and its prior's `anchors` [M, 3]: x, y and stride.
  at::Tensor forward(const at::Tensor& prototypes, double stride, const at::Tensor& weights,
                     const at::Tensor& anchors) const {
    const auto towards_prior = [&](int axis) {
      const at::Tensor places = at::arange(prototypes.size(3 - axis), anchors.options()) * stride;
      const at::Tensor distances =
          (anchors.narrow(1, axis, 1) - places) / (8 * anchors.narrow(1, 2, 1));
      return distances.unsqueeze(1 + axis).unsqueeze(1).expand_as(prototypes.narrow(1, 0, 1));
    };
    at::Tensor x = at::cat({towards_prior(0), towards_prior(1), prototypes}, 1).flatten(2);
    const std::vector<at::Tensor> parts = weights.split_with_sizes(weight_counts(), 1);
    const std::size_t layers = widths_.size() - 1;
    for (std::size_t i = 0; i < layers; ++i) {
      x = at::baddbmm(parts[layers + i].unsqueeze(2), parts[i].unflatten(1, {widths_[i + 1], -1}),
                      x);
      if (i + 1 < layers) x = x.relu_();
    }
    return x.squeeze(1).unflatten(1, map_size(prototypes)).to(anchors.dtype());
  }

 private:
  std::vector<std::int64_t> widths_;
};

// [count, length]: the matrix that takes one axis of the prototypes to the original image, through
// the network's input, which is `stride` times as long.
at::Tensor enlarging_matrix(std::int64_t length, std::int64_t stride, double to_original,
                            std::int64_t count) {
  at::Tensor lines = at::eye(length, at::kDouble).unsqueeze(0);
  // Rounding may make a size that should be whole a little greater.
  const auto enlarged = static_cast<std::int64_t>(
      std::ceil(static_cast<double>(length * stride) * to_original - 1e-9));
  for (const std::int64_t size : {length * stride, std::max(enlarged, count)}) {
    lines = at::upsample_linear1d(lines, {size}, /*align_corners=*/false);
  }
  return lines[0].t().narrow(0, 0, count);
}

class RtmdetInsHead final : public RtmdetHead {
 public:
  RtmdetInsHead(const Options& options, const Context& context)
      : RtmdetInsHead(options, context, DynamicConvs(options),
                      ConvModuleConfig{NormConfig{}, Activation::silu}.overridden_by(options)) {}

  ImageMetas::Extras extras() const override {
    return {.masks = ImageMetas::Extras::Masks::as_pixels, .object_counts = true};
  }

  Json mask_notes() const override {
    return {{"mask_threshold", threshold_}, {"mask_stride", stride_}};
  }

  Output forward(const Features& maps, const ForwardContext& context) const override {
    Output output = RtmdetHead::forward(maps, context);
    output.prototypes =
        prototypes_->forward_levels(maps, context).to(output.deltas.dtype()).contiguous();
    return output;
  }

  Fields loss(const Output& output, const ImageMetas& images,
              const ForwardContext& context) const override {
    const Targets targets = targets_for(output, images, context);
    Fields losses = box_losses(output, targets, images);
    losses["loss_mask"] = mask_loss(output, objects_among(targets, images), images, context);
    return losses;
  }

  Detections detect(const Output& output, const ImageMetas& images,
                    const TopCandidates& top) const override {
    Detections found = RtmdetHead::detect(output, images, top);
    if (images.keeps_masks_small) {
      found.masks["mask_logits"] = mask_logits(output, found.priors);
      return found;
    }
    const at::Tensor counts = found.labels.ge(0).sum(1).cpu();
    std::vector<std::vector<RunMask>> masks;
    masks.reserve(counts.size(0));
    for (std::int64_t image = 0; image < counts.size(0); ++image) {
      masks.push_back(
          predict_masks(output, images, image,
                        found.priors[image].narrow(0, 0, counts[image].item<std::int64_t>())));
    }
    found.set_masks(masks, images.original_sizes);
    return found;
  }

 private:
  // The pixels of masks that are computed at once. A batch with more computes each share of them
  // again in backward, so its memory does not grow with its objects.
  static constexpr std::int64_t kPixelsAtOnce = 1L << 24U;

  RtmdetInsHead(const Options& options, const Context& context, const DynamicConvs& dynamic,
                const ConvModuleConfig& convs)
      : RtmdetHead(options, context, {convs, c10::sum_integers(dynamic.weight_counts())}),
        dynamic_(dynamic),
        stride_(std::lround(priors().strides()[0])),
        loss_stride_(options.get_or<std::int64_t>("mask_loss_stride", 4, kCount)),
        threshold_(context.test_cfg.get_or("mask_thr_binary", 0.5, kFraction)),
        mask_loss_(context.registry.build<MaskLoss>(
            Defaults("loss_mask: {type: DiceLoss, loss_weight: 2, eps: 5e-6}")
                .section(options, "loss_mask"),
            {})),
        prototypes_(add<PrototypeNetwork>("mask_head", std::ssize(context.in_channels),
                                          channels().in, channels().hidden,
                                          dynamic.prototype_count(), convs)) {
    if (stride_ % loss_stride_ != 0)
      options.fail("mask_loss_stride", fmt::format("must divide the first stride, {}", stride_));
    if (priors().per_cell() != 1)
      options.fail("anchor_generator", "must give one point in each cell");
  }

  // What DynamicConvs needs to know of the priors with these numbers.
  static at::Tensor anchors_at(const Priors& priors, const at::Tensor& numbers) {
    return at::cat({priors.cells, priors.strides.unsqueeze(1)}, 1).index_select(0, numbers);
  }

  at::Tensor mask_loss(const Output& output, const Targets& objects, const ImageMetas& images,
                       const ForwardContext& context) const {
    const at::Tensor flags = objects.is_object.flatten();
    const auto most_each = target_builder().assigner().most_per_object().value_or(flags.size(0));
    const at::Tensor slots =
        true_first(flags, slots_needed(flags, most_each * images.total_objects));
    const auto pick = [&](const at::Tensor& values) {
      return values.flatten(0, 1).index_select(0, slots);
    };
    const at::Tensor image_of = slots.div(objects.is_object.size(1), "floor");
    const at::Tensor weights =
        pick(objects.sampled.take(output.extras)).to(output.prototypes.dtype());
    const at::Tensor anchors = anchors_at(output.priors, pick(objects.sampled.places));
    const at::Tensor numbers = ImageMetas::mask_numbers(image_of, pick(objects.sampled.matches));
    const at::Tensor is_real = pick(objects.is_object);

    const std::int64_t factor = stride_ / loss_stride_;
    const std::array size{output.prototypes.size(2) * factor, output.prototypes.size(3) * factor};
    const std::int64_t at_once = std::max(kPixelsAtOnce / (size[0] * size[1]), 1L);
    at::Tensor sum = weights.new_zeros({});
    for (std::int64_t first = 0; first < slots.size(0); first += at_once) {
      const auto share = [=](const at::Tensor& all) {
        return all.slice(0, first, first + at_once);
      };
      const Segment of_share = [=, this, runs = images.masks.runs](at::TensorList inputs,
                                                                   const ForwardContext& inner) {
        const at::Tensor logits =
            dynamic_.forward(inputs[0].index_select(0, share(image_of)),
                             static_cast<double>(stride_), inputs[1], share(anchors));
        const at::Tensor enlarged =
            resize_bilinear(logits.unsqueeze(0), size, /*align_corners=*/false,
                            inner.compute.tuned && !logits.is_cpu());
        const at::Tensor wanted =
            subsample_masks(runs, share(numbers), size[0], size[1], loss_stride_);
        return (mask_loss_->each(enlarged[0], wanted) * share(is_real)).sum();
      };
      sum = sum + run_segment(weightless_, {output.prototypes, share(weights)},
                              context.recomputing_if(slots.size(0) > at_once), of_share);
    }
    return mask_loss_->average(sum, flags.sum().clamp_min_(1));
  }

  // [N, K, H, W], for the priors with those `numbers` [N, K].
  at::Tensor mask_logits(const Output& output, const at::Tensor& numbers) const {
    const at::Tensor prototypes =
        output.prototypes.unsqueeze(1).expand({-1, numbers.size(1), -1, -1, -1}).flatten(0, 1);
    return dynamic_
        .forward(prototypes, static_cast<double>(stride_),
                 take_each(output.extras, numbers).flatten(0, 1),
                 anchors_at(output.priors, numbers.flatten()))
        .unflatten(0, numbers.sizes());
  }

  std::vector<RunMask> predict_masks(const Output& output, const ImageMetas& images,
                                     std::int64_t image, const at::Tensor& numbers) const {
    const at::Tensor prototypes = output.prototypes[image];
    const at::Tensor to_original = images.to_original[image].cpu();
    const auto matrix = [&](int axis) {
      return upload(
          enlarging_matrix(prototypes.size(1 + axis), stride_, to_original[1 - axis].item<double>(),
                           images.original_sizes[image][axis].item<std::int64_t>())
              .to(prototypes.dtype()),
          prototypes.device());
    };
    const at::Tensor down = matrix(0);
    const at::Tensor across = matrix(1).t();
    std::vector<RunMask> masks;
    for (const at::Tensor& some :
         numbers.split(std::max(kPixelsAtOnce / 4 / (down.size(0) * across.size(1)), 1L))) {
      if (some.numel() == 0) break;
      const at::Tensor logits = dynamic_.forward(
          prototypes.expand({some.size(0), -1, -1, -1}), static_cast<double>(stride_),
          output.extras[image].index_select(0, some).to(prototypes.dtype()),
          anchors_at(output.priors, some));
      const at::Tensor pixels =
          down.matmul(logits).matmul(across).gt(std::log(threshold_ / (1 - threshold_))).cpu();
      for (const at::Tensor& bitmap : pixels.unbind()) masks.push_back(RunMask::of_bitmap(bitmap));
    }
    return masks;
  }

  DynamicConvs dynamic_;
  std::int64_t stride_;
  std::int64_t loss_stride_;
  double threshold_;
  std::unique_ptr<MaskLoss> mask_loss_;
  std::shared_ptr<PrototypeNetwork> prototypes_;
  // The owner of the mask loss's segments, whose weights are all among their inputs.
  Layer weightless_;
};

}  // namespace

void register_rtmdet_ins(Registry& registry) {
  registry.add<DenseHead, RtmdetInsHead>("mmdet.RTMDetInsSepBNHead");
}

}  // namespace keel::detection
