// Wang et al., 2020, "Deep High-Resolution Representation Learning for Visual Recognition". It
// matches the HRNet of MMPreTrain, of MMDetection and of MMSegmentation.
#include <ATen/ATen.h>

#include "models/backbones/backbones.h"
#include "models/backbones/residual_block.h"
#include "models/backbones/staged_backbone.h"
#include "models/ops/resize/resample.h"
#include "runtime/model/recompute.h"

namespace keel {
namespace {

using BranchWidths = std::vector<std::int64_t>;

struct HrStageShape {
  std::int64_t modules;
  bool bottleneck;
  /// For each branch, its blocks, and their inner channels.
  std::vector<std::int64_t> blocks;
  BranchWidths widths;

  BranchWidths out_channels() const {
    BranchWidths channels = widths;
    for (std::int64_t& width : channels) width *= bottleneck ? 4 : 1;
    return channels;
  }
};

std::vector<HrStageShape> read_hr_stages(const Options& options, Toolbox toolbox) {
  if (toolbox == Toolbox::mmpretrain && !options.has("extra")) {
    Named<std::int64_t> known;
    for (const std::int64_t each : {18, 30, 32, 40, 44, 48, 64})
      known[fmt::format("w{}", each)] = each;
    const auto width = options.choice<std::int64_t>("arch", known, 32);
    return {{1, true, {4}, {64}},
            {1, false, {4, 4}, {width, 2 * width}},
            {4, false, {4, 4, 4}, {width, 2 * width, 4 * width}},
            {3, false, {4, 4, 4, 4}, {width, 2 * width, 4 * width, 8 * width}}};
  }
  options.inapplicable({"arch"});
  std::vector<HrStageShape> stages;
  for (std::size_t branches = 1; branches <= 4; ++branches) {
    const Options own =
        options.required_section("extra").required_section(fmt::format("stage{}", branches));
    own.supports_only("num_branches", std::to_string(branches));
    stages.push_back({own.get<std::int64_t>("num_modules", {1, branches == 1 ? 1.0 : 64}),
                      own.one_of("block", {"BASIC", "BOTTLENECK"}) == "BOTTLENECK",
                      read_per_stage(own, "num_blocks", {}, branches, {1, 64}),
                      read_per_stage(own, "num_channels", {}, branches, {1, 4096})});
  }
  return stages;
}

// A convolution, its normalisation and perhaps a ReLU, as children 0 and 1.
class HrLink final : public MapLayer {
 public:
  HrLink(const ConvShape& shape, const NormConfig& norm, Activation activation)
      : layers_(*this, "0", "1", shape, norm), activation_(activation) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    return layers_.forward(maps, context, {.activation = activation_});
  }

 private:
  ConvNorm layers_;
  Activation activation_;
};

class HrBranch final : public MapLayerList<MapLayer> {
 public:
  HrBranch(std::int64_t in_channels, const HrStageShape& stage, std::size_t branch,
           const NormConfig& norm) {
    BlockShape block{stage.bottleneck, in_channels, stage.widths[branch],
                     stage.out_channels()[branch]};
    for (std::int64_t i = 0; i < stage.blocks[branch]; ++i, block.in_channels = block.out_channels)
      emplace<ResidualBlock>(block, norm);
  }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    at::Tensor x = maps;
    for (const auto& block : steps()) x = run_block(*block, x, context);
    return x;
  }
};

// Runs a branch at each resolution, and then gives each the sum of all.
class HrModule final : public Layer {
 public:
  HrModule(const HrStageShape& stage, const NormConfig& norm, bool interpolates)
      : interpolates_(interpolates), branches_(add<MapLayers>("branches")) {
    const BranchWidths channels = stage.out_channels();
    const auto fusions = add<Layer>("fuse_layers");
    for (std::size_t to = 0; to < channels.size(); ++to) {
      branches_->emplace<HrBranch>(channels[to], stage, to, norm);
      const auto row = fusions->add<Layer>(std::to_string(to));
      auto& links = links_.emplace_back(channels.size());
      for (std::size_t from = 0; from < channels.size(); ++from) {
        if (from == to) continue;
        links[from] =
            row->register_module(std::to_string(from), make_link(channels, from, to, norm));
      }
    }
  }

  Features forward(Features maps, const ForwardContext& context) const {
    for (std::size_t i = 0; i < maps.size(); ++i)
      maps[i] = branches_->at(i).forward(maps[i], context);
    Features sums = maps;
    for (std::size_t to = 0; to < maps.size(); ++to) {
      for (std::size_t from = 0; from < maps.size(); ++from) {
        if (from == to) continue;
        const at::Tensor part = links_[to][from]->forward(maps[from], context);
        sums[to] = sums[to] + (from < to ? part : enlarge(part, from - to, maps[to], context));
      }
      context.output(*this, sums[to].relu_());
    }
    return sums;
  }

 private:
  static std::shared_ptr<MapLayer> make_link(const BranchWidths& channels, std::size_t from,
                                             std::size_t to, const NormConfig& norm) {
    const std::int64_t in = channels[from];
    if (from > to)
      return std::make_shared<HrLink>(ConvShape{in, channels[to], 1}, norm, Activation::none);
    auto halvings = std::make_shared<Sequential>();
    for (std::size_t i = from + 1; i < to; ++i)
      halvings->emplace<HrLink>(ConvShape{in, in, 3, 2}, norm, Activation::relu);
    halvings->emplace<HrLink>(ConvShape{in, channels[to], 3, 2}, norm, Activation::none);
    return halvings;
  }

  // MMSegmentation first enlarges by the whole factor, and then fits the size.
  at::Tensor enlarge(const at::Tensor& map, std::size_t doublings, const at::Tensor& model,
                     const ForwardContext& context) const {
    if (!interpolates_) return resize_nearest(map, map_size(model));
    const bool tuned = context.compute.tuned;
    const at::Tensor larger = resize_bilinear(
        map, {map.size(2) * (1L << doublings), map.size(3) * (1L << doublings)}, false, tuned);
    return resize_bilinear(larger, map_size(model), false, tuned);
  }

  bool interpolates_;
  std::shared_ptr<MapLayers> branches_;
  std::vector<std::vector<std::shared_ptr<MapLayer>>> links_;
};

class HrNet final : public Backbone {
 public:
  HrNet(const Options& options, const Context& context, Toolbox toolbox)
      : init_(InitConfig::unless_given(options, "{type: Kaiming, layer: Conv2d}")),
        norm_eval_(options.get_or("norm_eval", toolbox == Toolbox::mmdet)),
        with_cp_(options.get_or("with_cp", false)) {
    read_backbone_basics(options, context, init_);
    options.supports_only("conv_cfg", "null");
    options.supports_only("zero_init_residual", "false");
    options.supports_only("multiscale_output", "true");
    const NormConfig norm = NormConfig::read(options.section("norm_cfg"));
    constexpr std::int64_t kStem = 64;
    for (const char* number : {"1", "2"}) {
      const ConvShape shape{stem_.empty() ? context.in_channels : kStem, kStem, 3, 2};
      stem_.emplace_back(*this, std::string("conv") + number, norm.abbreviation() + number, shape,
                         norm);
    }
    const std::vector<HrStageShape> shapes = read_hr_stages(options, toolbox);
    first_ = add<HrBranch>("layer1", kStem, shapes[0], 0, norm);
    channels_ = shapes[0].out_channels();
    for (const HrStageShape& shape : std::span(shapes).subspan(1))
      add_stage(shape, norm, toolbox == Toolbox::mmseg);
    freeze_stages(options.get_or<std::int64_t>("frozen_stages", -1, {-1, 4}));
  }

  std::vector<std::int64_t> out_channels() const override { return channels_; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  void train(bool on) override {
    Backbone::train(on);
    keep_evaluating(*this, frozen_, norm_eval_);
  }

  Features forward(const at::Tensor& images, const ForwardContext& outer) const override {
    const ForwardContext context = outer.recomputing_if(with_cp_);
    at::Tensor x = images;
    for (const ConvNorm& layers : stem_)
      x = layers.forward(x, context, {.activation = Activation::relu});
    Features maps{first_->forward(x, context)};
    for (const Stage& stage : stages_) {
      maps.push_back(maps.back());
      for (std::size_t i = 0; i < maps.size(); ++i) {
        if (stage.transitions[i]) maps[i] = stage.transitions[i]->forward(maps[i], context);
      }
      for (const auto& module : stage.modules) maps = module->forward(std::move(maps), context);
    }
    return maps;
  }

 private:
  struct Stage {
    std::shared_ptr<Layer> transition;
    std::shared_ptr<Layer> body;
    /// Null for a branch that goes on as it is.
    std::vector<std::shared_ptr<MapLayer>> transitions{};
    std::vector<std::shared_ptr<HrModule>> modules{};
  };

  // Each stage starts one more branch, at half the resolution of the last.
  void add_stage(const HrStageShape& shape, const NormConfig& norm, bool interpolates) {
    const std::size_t old = channels_.size();
    const BranchWidths wanted = shape.out_channels();
    Stage stage{add<Layer>(fmt::format("transition{}", old)),
                add<Layer>(fmt::format("stage{}", old + 1))};
    stage.transitions.resize(old + 1);
    for (std::size_t i = 0; i < old; ++i) {
      if (channels_[i] == wanted[i]) continue;
      stage.transitions[i] = stage.transition->add<HrLink>(
          std::to_string(i), ConvShape{channels_[i], wanted[i], 3}, norm, Activation::relu);
    }
    stage.transitions[old] = stage.transition->add<Layer>(std::to_string(old))
                                 ->add<HrLink>("0", ConvShape{channels_.back(), wanted[old], 3, 2},
                                               norm, Activation::relu);
    for (std::int64_t i = 0; i < shape.modules; ++i)
      stage.modules.push_back(
          stage.body->add<HrModule>(std::to_string(i), shape, norm, interpolates));
    stages_.push_back(std::move(stage));
    channels_ = wanted;
  }

  // A stage is frozen with the transition that follows it.
  void freeze_stages(std::int64_t count) {
    if (count < 0) return;
    for (const ConvNorm& layers : stem_)
      frozen_.insert(frozen_.end(), {layers.conv.get(), layers.norm.get()});
    if (count > 0) frozen_.push_back(first_.get());
    for (std::int64_t i = 0; i < std::ssize(stages_); ++i) {
      if (i < count) frozen_.push_back(stages_[i].transition.get());
      if (i + 1 < count) frozen_.push_back(stages_[i].body.get());
    }
    for (const Layer* layer : frozen_) layer->freeze();
  }

  InitConfig init_;
  bool norm_eval_;
  bool with_cp_;
  BranchWidths channels_;
  std::vector<ConvNorm> stem_;
  std::shared_ptr<HrBranch> first_;
  std::vector<Stage> stages_;
  std::vector<Layer*> frozen_;
};

}  // namespace

void register_hrnet(Registry& registry) { add_to_toolboxes<HrNet>(registry, "HRNet"); }

}  // namespace keel
