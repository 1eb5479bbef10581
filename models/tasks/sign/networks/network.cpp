#include "models/tasks/sign/networks/network.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/clips/clip_preprocessor.h"
#include "models/tasks/sign/networks/inputs.h"

namespace keel::sign {
namespace {

S3dStyle read_style(const Options& options) {
  const Options norm = options.section("norm_cfg");
  return {options.get_or("width", 1.0, {0.01, 8}),
          {.eps = norm.get_or("eps", 1e-3, kPositive),
           .momentum = norm.get_or("momentum", 1e-3, kFraction),
           .synchronized = norm.one_of("type", {"SyncBN", "BN"}) == "SyncBN"}};
}

std::int64_t channels_of(const std::string& stream, const Options& options, const DataInfo& data) {
  const bool is_rgb = stream == "rgb";
  const auto shape = data.shapes.find(is_rgb ? clips::kFrames : clips::kKeypoints);
  const std::int64_t channels = shape == data.shapes.end() ? 0 : shape->second[is_rgb ? 3 : 1];
  if (channels == 0) {
    options.fail("input_streams", fmt::format("has {}, which needs {} in the dataset", stream,
                                              is_rgb ? "data_prefix.img" : "keypoint_file"));
  }
  return channels;
}

// In SLRT's early checkpoints of the keypoints' stream, the head has the name of the frames' head.
TensorMap with_keypoint_head(const TensorMap& file) {
  constexpr std::string_view kEarly = "visual_head.";
  TensorMap renamed;
  for (const auto& [name, tensor] : file) {
    renamed[name.starts_with(kEarly) ? "visual_head_keypoint." + name.substr(kEarly.size())
                                     : name] = tensor;
  }
  return renamed;
}

}  // namespace

Network::Network(const Options& options, const DataInfo& data)
    : style_(read_style(options)),
      sigma_(options.section("heatmap_cfg").get_or("sigma", 8.0, kPositive)),
      // The weights from Kinetics take BGR, from -1 to 1.
      preprocessor_({.mean = {127.5}, .std = {127.5}, .swap_red_and_blue = true}, 3) {
  const auto streams = options.one_or_many<std::string>("input_streams", {"rgb", "keypoint"});
  const auto has = [&](const char* name) { return std::ranges::count(streams, name) == 1; };
  if (streams.empty() || std::ssize(streams) != has("rgb") + has("keypoint")) {
    options.fail("input_streams", "must be rgb, keypoint or both");
  }
  const auto pair = streams.size() == 2 ? add<Layer>("visual_backbone_twostream") : nullptr;
  if (has("rgb")) add_branch("rgb", options, data, pair.get());
  if (has("keypoint")) add_branch("keypoint", options, data, pair.get());
  if (!has("rgb")) options.inapplicable({"s3d", "pretrained_path_rgb"});
  if (!has("keypoint")) options.inapplicable({"keypoint_s3d", "pretrained_path_keypoint"});
  if (!pair) {
    options.inapplicable({"lateral", "pyramid", "cross_distillation"});
    return;
  }
  joint_head_ = add<VisualHead>("visual_head_fuse", options.section("visual_head"),
                                2 * branches_.at("rgb").stream->out_channels().back(),
                                data.classes.count, style_.norm.synchronized);
}

void Network::add_branch(const std::string& name, const Options& options, const DataInfo& data,
                         Layer* pair) {
  const bool is_rgb = name == "rgb";
  const std::string side = is_rgb ? "rgb_stream" : "pose_stream";
  Branch& branch = branches_[name];
  branch.suffix = is_rgb ? "" : "_keypoint";
  branch.stream = (pair ? pair : this)
                      ->add<Stream>(pair ? side : "visual_backbone" + branch.suffix,
                                    options.section(is_rgb ? "s3d" : "keypoint_s3d"),
                                    channels_of(name, options, data), style_, pair != nullptr);
  if (const auto path = options.find<std::string>("pretrained_path_" + name)) {
    branch.start = {.path = *path,
                    .prefix = "recognition_network",
                    .where = options.where("pretrained_path_" + name)};
    if (!is_rgb) branch.start->adapt = with_keypoint_head;
  }

  const std::vector<std::int64_t> channels = branch.stream->out_channels();
  const auto others = pair ? add<Layer>("visual_head" + branch.suffix + "_remain") : nullptr;
  for (std::size_t level = 0; level < channels.size(); ++level) {
    const bool is_main = level + 1 == channels.size();
    branch.heads.push_back(
        (is_main ? this : others.get())
            ->add<VisualHead>(is_main ? "visual_head" + branch.suffix : std::to_string(level),
                              options.section("visual_head"), channels[level], data.classes.count,
                              style_.norm.synchronized));
  }

  if (!pair) return;
  const Options lateral = options.section("lateral");
  const auto kernel = lateral.tuple<std::int64_t>("kernel_size", {7, 3, 3}, {1, 15});
  if (kernel[0] * kernel[1] * kernel[2] % 2 == 0) {
    lateral.fail("kernel_size", "must be odd numbers");
  }
  if (!lateral.get_or(is_rgb ? "pose2rgb" : "rgb2pose", true)) return;
  const auto list = pair->add<Layer>(side + "_lateral");
  for (std::size_t block = 0; block + 1 < S3d::kBlocks; ++block) {
    branch.laterals.push_back(list->add<Lateral>(std::to_string(block),
                                                 branch.stream->backbone().channels_after(block),
                                                 Triple{kernel[0], kernel[1], kernel[2]}, is_rgb));
  }
}

void Network::initialize(const InitContext& context) {
  Layer::initialize(context);
  for (const auto& [name, branch] : branches_) {
    if (!branch.start) continue;
    TensorMap target;
    for (const auto& [key, tensor] : branch.stream->backbone().weights()) {
      target[fmt::format("visual_backbone{}.backbone.{}", branch.suffix, key)] = tensor;
    }
    for (const auto& [key, tensor] : branch.heads.back()->weights()) {
      target[fmt::format("visual_head{}.{}", branch.suffix, key)] = tensor;
    }
    context.load(target, *branch.start, Match::all);
  }
}

at::Tensor Network::start_stream(const std::string& name, const Fields& batch,
                                 const ForwardContext& context) const {
  const S3d& backbone = branches_.at(name).stream->backbone();
  const at::Tensor& frames = batch.at(clips::kFrames);
  const Compute compute = context.compute;
  if (name == "rgb") {
    return backbone.first_block(
        frames,
        [this, compute](const at::Tensor& pixels) {
          return clips::normalize_clips(preprocessor_, pixels, compute);
        },
        context);
  }
  const at::Tensor sigmas = sigma_ * batch.at(clips::kZoom).to(compute.weight_dtype());
  const Size size{frames.size(2), frames.size(3)};
  return backbone.first_block(
      batch.at(clips::kKeypoints),
      [=](const at::Tensor& points) { return draw_heatmaps(points, sigmas, size, compute); },
      context);
}

std::vector<std::vector<at::Tensor>> Network::run_streams(const Fields& batch,
                                                          const ForwardContext& context) const {
  std::vector<std::vector<at::Tensor>> maps(branches_.size());
  for (std::size_t block = 0; block < S3d::kBlocks; ++block) {
    std::vector<at::Tensor> own;
    for (const auto& [name, branch] : branches_) {
      own.push_back(block == 0 ? start_stream(name, batch, context)
                               : branch.stream->backbone().later_block(
                                     block, maps[own.size()].back(), context));
    }
    for (std::size_t i = 0; const auto& [name, branch] : branches_) {
      const bool joins = block < branch.laterals.size();
      maps[i].push_back(joins ? branch.laterals[block]->forward(own[i], own[1 - i], context)
                              : own[i]);
      ++i;
    }
  }
  return maps;
}

Named<std::vector<Reading>> Network::forward(const Fields& batch,
                                             const ForwardContext& context) const {
  const auto read = [&](const VisualHead& head, const at::Tensor& features) {
    const at::Tensor steps =
        (batch.at(kLengths) * features.size(1)).div(batch.at(clips::kFrames).size(1), "floor");
    return Reading{head.forward(features, steps, context), steps};
  };
  const auto maps = run_streams(batch, context);
  Named<std::vector<Reading>> readings;
  std::vector<at::Tensor> last_levels;
  for (const auto& [name, branch] : branches_) {
    const auto levels = branch.stream->levels(maps[last_levels.size()], is_training(), context);
    for (auto head = branch.heads.end() - std::ssize(levels); const at::Tensor& level : levels) {
      readings[name].push_back(read(**head++, level));
    }
    // The joint head takes the keypoints first.
    last_levels.insert(last_levels.begin(), levels.back());
  }
  if (joint_head_) readings["fuse"] = {read(*joint_head_, at::cat(last_levels, 2))};
  return readings;
}

}  // namespace keel::sign
