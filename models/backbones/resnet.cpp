#include "models/backbones/resnet.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "models/backbones/staged_backbone.h"
#include "models/nn/batch_norm.h"
#include "models/nn/branches.h"
#include "models/ops/conv/pooling.h"
#include "runtime/model/recompute.h"

namespace keel {
namespace {

constexpr Bounds kChannels{2, 8192};

std::vector<std::int64_t> blocks_per_stage(const Options& options, std::int64_t depth) {
  static const std::map<std::int64_t, std::vector<std::int64_t>> depths{{18, {2, 2, 2, 2}},
                                                                        {34, {3, 4, 6, 3}},
                                                                        {50, {3, 4, 6, 3}},
                                                                        {101, {3, 4, 23, 3}},
                                                                        {152, {3, 8, 36, 3}}};
  if (!depths.contains(depth)) options.fail("depth", "must be 18, 34, 50, 101 or 152");
  std::vector<std::int64_t> blocks = depths.at(depth);
  blocks.resize(options.get_or<std::int64_t>("num_stages", 4, {1, 4}));
  return blocks;
}

// Outside MMPreTrain, an `init_cfg` of null counts as left out.
InitConfig read_init(const Options& options, Toolbox toolbox) {
  constexpr const char* kRules = "{type: Kaiming, layer: Conv2d}";
  if (toolbox == Toolbox::mmpretrain) return InitConfig(options, kRules);
  options.supports_only("plugins", "null");
  return InitConfig::unless_given(options, kRules);
}

// ResNeXt's groups, and the channels that all of them have in the first stage.
std::pair<std::int64_t, std::int64_t> read_groups(const Options& options, Toolbox toolbox) {
  const bool is_classifiers = toolbox == Toolbox::mmpretrain;
  const auto groups = options.get_or<std::int64_t>("groups", is_classifiers ? 32 : 1, {1, 1024});
  return {groups, groups * options.get_or<std::int64_t>(
                               is_classifiers ? "width_per_group" : "base_width", 4, {1, 256})};
}

std::optional<TemporalShift::Shape> read_shift(const Options& options, std::int64_t frames) {
  options.supports_only("shift_place", "blockres");
  options.supports_only("temporal_pool", "false");
  options.supports_only("non_local_cfg", "{}");
  const auto divisor = options.get_or<std::int64_t>("shift_div", 8, {2, 64});
  if (!options.get_or("is_shift", true)) return std::nullopt;
  return {{frames, divisor}};
}

// MMAction2 names a layer "layer1.0.conv2.bn" that torchvision names "layer1.0.bn2".
std::string torchvision_name(std::string name) {
  for (const auto& [own, theirs] : Named<std::string>{{".net.", "."},
                                                      {"downsample.conv.", "downsample.0."},
                                                      {"downsample.bn.", "downsample.1."},
                                                      {"conv1.bn.", "bn1."},
                                                      {"conv2.bn.", "bn2."},
                                                      {"conv3.bn.", "bn3."},
                                                      {".conv.", "."}}) {
    if (const auto at = name.find(own); at != std::string::npos)
      name.replace(at, own.size(), theirs);
  }
  return name;
}

// The dilation of each block of a stage.
std::vector<std::int64_t> block_dilations(const Options& options, Toolbox toolbox,
                                          std::int64_t blocks, std::int64_t dilation, bool last) {
  std::vector<std::int64_t> dilations(blocks, dilation);
  if (toolbox != Toolbox::mmseg) return dilations;
  if (options.get_or("contract_dilation", false) && dilation > 1) dilations.front() /= 2;
  return last ? options.tuple("multi_grid", std::move(dilations), {1, 64}) : dilations;
}

}  // namespace

ResNet::ResNet(const Options& options, const Context& context, Toolbox toolbox, Variant variant)
    : toolbox_(toolbox),
      init_(read_init(options, toolbox)),
      pools_(variant != Variant::cifar),
      norm_eval_(options.get_or("norm_eval", toolbox == Toolbox::mmdet)),
      zero_init_residual_(options.get_or("zero_init_residual", true)),
      with_cp_(options.get_or("with_cp", false)) {
  // These toolboxes need every stage.
  const bool dense = toolbox == Toolbox::mmdet || toolbox == Toolbox::mmseg;
  if (dense && options.has("init_cfg")) zero_init_residual_ = false;
  options.supports_only("conv_cfg", "null");
  read_backbone_basics(options, context, init_);
  if (toolbox == Toolbox::mmaction) read_video_options(options, variant);
  if (variant == Variant::cifar) options.supports_only("deep_stem", "false");
  if (variant == Variant::standard && options.get_or("deep_stem", false)) variant = Variant::v1c;

  const auto norm = NormConfig::read(options.section("norm_cfg"));
  const auto base_channels = options.get_or<std::int64_t>("base_channels", 64, kChannels);
  const auto stem_channels =
      options.get_or("stem_channels", toolbox == Toolbox::mmdet ? base_channels : 64, kChannels);
  add_stem(context.in_channels, stem_channels, variant, norm);
  add_stages(options,
             {.in_channels = stem_channels,
              .mid_channels = base_channels,
              .caffe_style = options.one_of("style", {"pytorch", "caffe"}) == "caffe",
              .avg_down = variant == Variant::v1d || options.get_or("avg_down", false),
              .always_has_pool = dense,
              .has_modules = toolbox == Toolbox::mmaction},
             variant, norm);

  const auto stages = static_cast<double>(stages_.size());
  std::vector<std::int64_t> usual(dense ? stages_.size() : 1);
  std::iota(usual.begin(), usual.end(), std::ssize(stages_) - std::ssize(usual));
  out_indices_ = options.one_or_many("out_indices", usual, {0, stages - 1});
  if (out_indices_.empty()) options.fail("out_indices", "is empty");
  std::ranges::sort(out_indices_);
  frozen_stages_ = options.get_or<std::int64_t>("frozen_stages", -1, {-1, stages});
  for (const Layer* layer : frozen_layers()) layer->freeze();
}

void ResNet::read_video_options(const Options& options, Variant variant) {
  options.supports_only("zero_init_residual", "false");
  zero_init_residual_ = false;
  partial_bn_ = options.get_or("partial_bn", false);
  if (variant == Variant::tsm)
    clip_length_ = options.get_or<std::int64_t>("num_segments", 8, {1, 4096});
  // These say whose names the file has, which Keel tells from the names themselves.
  options.inapplicable({"torchvision_pretrain", "pretrained2d"});
  init_.adapt_pretrained([this](TensorMap file) {
    for (const auto& [name, weight] : weights()) {
      if (file.contains(name)) continue;
      if (auto stored = file.extract(torchvision_name(name))) file[name] = stored.mapped();
    }
    return file;
  });
}

void ResNet::add_stem(std::int64_t in_channels, std::int64_t channels, Variant variant,
                      const NormConfig& norm) {
  if (variant != Variant::v1c && variant != Variant::v1d) {
    const ConvShape shape =
        pools_ ? ConvShape{in_channels, channels, 7, 2} : ConvShape{in_channels, channels, 3};
    if (toolbox_ == Toolbox::mmaction) {
      stem_.emplace_back(*add<Layer>("conv1"), "conv", norm.abbreviation(), shape, norm);
    } else {
      stem_.emplace_back(*this, "conv1", norm.abbreviation() + "1", shape, norm);
    }
    return;
  }
  const auto stem = add<Layer>("stem");
  const std::int64_t half = channels / 2;
  for (const ConvShape& shape : {ConvShape{in_channels, half, 3, 2}, ConvShape{half, half, 3},
                                 ConvShape{half, channels, 3}}) {
    const std::size_t i = stem_.size();
    if (toolbox_ != Toolbox::mmpretrain) {  // A flat list, in which every third is a ReLU.
      stem_.emplace_back(*stem, std::to_string(3 * i), std::to_string(3 * i + 1), shape, norm);
    } else {
      stem_.emplace_back(*stem->add<Layer>(std::to_string(i)), "conv", norm.abbreviation(), shape,
                         norm);
    }
  }
}

void ResNet::add_stages(const Options& options, BlockShape block, Variant variant,
                        const NormConfig& norm) {
  const auto depth = options.get<std::int64_t>("depth");
  const auto counts = blocks_per_stage(options, depth);
  const auto strides = read_per_stage(options, "strides", {1, 2, 2, 2}, counts.size(), {1, 64});
  const auto dilations = read_per_stage(options, "dilations", {1, 1, 1, 1}, counts.size(), {1, 64});
  block.bottleneck = depth >= 50;
  const auto expansion = options.get_or<std::int64_t>("expansion", block.bottleneck ? 4 : 1,
                                                      {1, block.bottleneck ? 16.0 : 1.0});
  if (!block.bottleneck && variant == Variant::next) options.fail("depth", "must be 50 or more");
  if (!block.bottleneck && options.has("dcn")) options.fail("dcn", "needs a depth of 50 or more");
  const auto deformations = read_deformations(options, counts.size());
  DepthRates rates(options, 0, c10::sum_integers(counts));
  block.out_channels = block.mid_channels * expansion;
  if (variant == Variant::next) {
    const auto [groups, channels] = read_groups(options, toolbox_);
    block.groups = groups;
    if (groups > 1) block.mid_channels = channels;
  }
  const auto shift = variant == Variant::tsm ? read_shift(options, clip_length_) : std::nullopt;
  const std::int64_t shift_interval = depth > 50 ? 2 : 1;

  for (std::size_t i = 0; i < counts.size(); ++i) {
    Stage& stage = stages_.emplace_back(Stage{add<Layer>(fmt::format("layer{}", i + 1))});
    stage.channels = block.out_channels;
    block.deformation = deformations[i];
    const auto each =
        block_dilations(options, toolbox_, counts[i], dilations[i], i + 1 == counts.size());
    for (std::int64_t j = 0; j < counts[i]; ++j) {
      block.dilation = each[j];
      block.stride = j == 0 ? strides[i] : 1;
      block.drop_path_rate = rates.next();
      block.shift = j % shift_interval == 0 ? shift : std::nullopt;
      stage.blocks.push_back(stage.layer->add<ResidualBlock>(std::to_string(j), block, norm));
      block.in_channels = block.out_channels;
    }
    block.mid_channels *= 2;
    block.out_channels *= 2;
  }
}

std::vector<Layer*> ResNet::frozen_layers() const {
  std::vector<Layer*> layers = partial_bn_ ? descendants() : std::vector<Layer*>();
  std::erase_if(layers, [&](const Layer* layer) {
    return layer == stem_.front().norm.get() || !dynamic_cast<const BatchNorm*>(layer);
  });
  if (frozen_stages_ < 0) return layers;
  for (const ConvNorm& pair : stem_) {
    layers.insert(layers.end(), {pair.conv.get(), pair.norm.get()});
  }
  for (std::int64_t i = 0; i < frozen_stages_; ++i) layers.push_back(stages_[i].layer.get());
  return layers;
}

std::vector<std::int64_t> ResNet::out_channels() const {
  std::vector<std::int64_t> channels;
  channels.reserve(out_indices_.size());
  for (const std::int64_t i : out_indices_) channels.push_back(stages_[i].channels);
  return channels;
}

Features ResNet::forward(const at::Tensor& images, const ForwardContext& context) const {
  at::Tensor x = images;
  for (const ConvNorm& pair : stem_) x = pair.forward(x, context, {.activation = Activation::relu});
  if (pools_) x = max_pool(x, {3, 2, 1}, context.compute);
  Features features;
  for (std::int64_t i = 0; i < std::ssize(stages_); ++i) {
    for (const auto& block : stages_[i].blocks) {
      x = run_block(*block, x, context.recomputing_if(with_cp_));
    }
    features.insert(features.end(), std::ranges::count(out_indices_, i), x);
  }
  return features;
}

void ResNet::initialize(const InitContext& context) {
  init_.apply(*this, context);
  if (!zero_init_residual_ || init_.pretrained()) return;
  for (const Stage& stage : stages_) {
    for (const auto& block : stage.blocks) block->zero_last_norm();
  }
}

void ResNet::train(bool on) {
  Backbone::train(on);
  keep_evaluating(*this, frozen_layers(), norm_eval_);
}

void register_resnets(Registry& registry) {
  using enum Toolbox;
  using Variant = ResNet::Variant;
  add_to_toolboxes<ResNet>(registry, "ResNet", {mmpretrain, mmdet, mmseg, mmaction},
                           Variant::standard);
  add_to_toolboxes<ResNet>(registry, "ResNet_CIFAR", {mmpretrain}, Variant::cifar);
  add_to_toolboxes<ResNet>(registry, "ResNetV1c", {mmpretrain, mmseg}, Variant::v1c);
  add_to_toolboxes<ResNet>(registry, "ResNetV1d", {mmpretrain, mmdet, mmseg}, Variant::v1d);
  add_to_toolboxes<ResNet>(registry, "ResNeXt", {mmpretrain, mmdet, mmseg}, Variant::next);
  add_to_toolboxes<ResNet>(registry, "ResNetTSM", {mmaction}, Variant::tsm);
}

}  // namespace keel
