#include "models/backbones/resnet.h"

#include <algorithm>
#include <map>
#include <numeric>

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

std::vector<std::int64_t> per_stage(const Options& options, std::string_view key,
                                    std::vector<std::int64_t> fallback, std::size_t stages) {
  fallback.resize(stages);
  return options.tuple(key, std::move(fallback), {1, 64});
}

// Outside MMPreTrain, an `init_cfg` of null counts as left out.
InitConfig read_init(const Options& options, ResNet::Toolbox toolbox) {
  constexpr const char* kRules = "{type: Kaiming, layer: Conv2d}";
  if (toolbox == ResNet::Toolbox::mmpretrain) return InitConfig(options, kRules);
  options.supports_only("plugins", "null");
  return options.has("init_cfg") ? InitConfig(options) : InitConfig::from_yaml(kRules);
}

// Each stage's deformable convolution, if it has one.
std::vector<std::optional<Deformation>> read_deformations(const Options& options,
                                                          ResNet::Toolbox toolbox,
                                                          std::size_t stages, bool bottleneck) {
  std::vector<std::optional<Deformation>> deformations(stages);
  if (toolbox == ResNet::Toolbox::mmpretrain) return deformations;
  if (!options.has("dcn")) {
    options.inapplicable({"stage_with_dcn"});
    return deformations;
  }
  if (!bottleneck) options.fail("dcn", "needs a depth of 50 or more");
  const Options dcn = options.section("dcn");
  dcn.supports_only("fallback_on_stride", "false");
  const Node* flags = options.take("stage_with_dcn");
  const auto* list = flags ? flags->get_if<Node::List>() : nullptr;
  const auto is_flag = [](const Node& item) { return item.get_if<bool>() != nullptr; };
  if (!list || list->size() != stages || !std::ranges::all_of(*list, is_flag)) {
    options.fail("stage_with_dcn",
                 fmt::format("needs true or false for each of the {} stages", stages));
  }
  const Deformation deformation = Deformation::read(dcn);
  for (std::size_t i = 0; i < stages; ++i) {
    if (*(*list)[i].get_if<bool>()) deformations[i] = deformation;
  }
  return deformations;
}

// The dilation of each block of a stage.
std::vector<std::int64_t> block_dilations(const Options& options, ResNet::Toolbox toolbox,
                                          std::int64_t blocks, std::int64_t dilation, bool last) {
  std::vector<std::int64_t> dilations(blocks, dilation);
  if (toolbox != ResNet::Toolbox::mmseg) return dilations;
  if (options.get_or("contract_dilation", false) && dilation > 1) dilations.front() /= 2;
  return last ? options.tuple("multi_grid", std::move(dilations), {1, 64}) : dilations;
}

}  // namespace

ResNet::ResNet(const Options& options, const Context& context, Variant variant, Toolbox toolbox)
    : toolbox_(toolbox),
      init_(read_init(options, toolbox)),
      pools_(variant != Variant::cifar),
      norm_eval_(options.get_or("norm_eval", toolbox == Toolbox::mmdet)),
      zero_init_residual_(options.get_or("zero_init_residual", true)),
      with_cp_(options.get_or("with_cp", false)) {
  const bool dense = toolbox != Toolbox::mmpretrain;  // The toolboxes that need every stage.
  if (dense && options.has("init_cfg")) zero_init_residual_ = false;
  options.supports_only("conv_cfg", "null");
  read_backbone_basics(options, context, init_);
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
              .always_has_pool = dense},
             norm);

  const auto stages = static_cast<double>(stages_.size());
  std::vector<std::int64_t> usual(dense ? stages_.size() : 1);
  std::iota(usual.begin(), usual.end(), std::ssize(stages_) - std::ssize(usual));
  out_indices_ = options.one_or_many("out_indices", usual, {0, stages - 1});
  if (out_indices_.empty()) options.fail("out_indices", "is empty");
  std::ranges::sort(out_indices_);
  frozen_stages_ = options.get_or<std::int64_t>("frozen_stages", -1, {-1, stages});
  for (const Layer* layer : frozen_layers()) layer->freeze();
}

void ResNet::register_as(Registry& registry, Toolbox toolbox, const Named<Variant>& names) {
  for (const auto& [name, variant] : names) {
    registry.add<Backbone>(name, [=, kind = variant](const Options& options, const auto& context) {
      return std::make_unique<ResNet>(options, context, kind, toolbox);
    });
  }
}

void ResNet::add_stem(std::int64_t in_channels, std::int64_t channels, Variant variant,
                      const NormConfig& norm) {
  if (variant == Variant::standard || variant == Variant::cifar) {
    const bool small = variant == Variant::cifar;
    stem_.emplace_back(*this, "conv1", norm.abbreviation() + "1",
                       ConvShape{in_channels, channels, small ? 3 : 7, small ? 1 : 2}, norm);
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

void ResNet::add_stages(const Options& options, BlockShape block, const NormConfig& norm) {
  const auto depth = options.get<std::int64_t>("depth");
  const auto counts = blocks_per_stage(options, depth);
  const auto strides = per_stage(options, "strides", {1, 2, 2, 2}, counts.size());
  const auto dilations = per_stage(options, "dilations", {1, 1, 1, 1}, counts.size());
  block.bottleneck = depth >= 50;
  const auto expansion = options.get_or<std::int64_t>("expansion", block.bottleneck ? 4 : 1,
                                                      {1, block.bottleneck ? 16.0 : 1.0});
  const auto deformations = read_deformations(options, toolbox_, counts.size(), block.bottleneck);
  // The rate of stochastic depth rises evenly from the first block to the last.
  const double rate_step = options.get_or("drop_path_rate", 0.0, {0, 0.99}) /
                           static_cast<double>(c10::sum_integers(counts) - 1);

  for (std::size_t i = 0; i < counts.size(); ++i) {
    Stage& stage = stages_.emplace_back(Stage{add<Layer>(fmt::format("layer{}", i + 1))});
    stage.channels = block.out_channels = block.mid_channels * expansion;
    block.deformation = deformations[i];
    const auto each =
        block_dilations(options, toolbox_, counts[i], dilations[i], i + 1 == counts.size());
    for (std::int64_t j = 0; j < counts[i]; ++j) {
      block.dilation = each[j];
      block.stride = j == 0 ? strides[i] : 1;
      stage.blocks.push_back(stage.layer->add<ResidualBlock>(std::to_string(j), block, norm));
      block.in_channels = block.out_channels;
      block.drop_path_rate += rate_step;
    }
    block.mid_channels *= 2;
  }
}

std::vector<Layer*> ResNet::frozen_layers() const {
  std::vector<Layer*> layers;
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
  if (pools_) x = at::max_pool2d(x, 3, 2, 1);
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

}  // namespace keel
