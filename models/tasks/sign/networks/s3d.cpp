// The S3D backbone of Xie et al., 2018, "Rethinking Spatiotemporal Feature Learning: Speed-Accuracy
// Trade-offs in Video Classification". It has the first four blocks, as SLRT uses them.
#include "models/tasks/sign/networks/s3d.h"

#include <cmath>
#include <regex>

#include <ATen/ATen.h>

#include "models/ops/conv/pooling.h"
#include "runtime/core/folders.h"
#include "runtime/core/text.h"
#include "runtime/model/recompute.h"

namespace keel::sign {
namespace {

class Pointwise final : public Stage {
 public:
  Pointwise(std::int64_t in, std::int64_t out, const NormConfig& norm)
      : conv_(*this, {in, out}, norm) {}

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const override {
    return conv_.forward(input, context);
  }

 private:
  Conv3dNorm conv_;
};

// A separable 3D convolution: over space, and then over time.
class Separable final : public Stage {
 public:
  Separable(std::int64_t in, std::int64_t out, std::int64_t size, std::int64_t stride,
            const NormConfig& norm)
      : space_(*this, {in, out, {1, size, size}, {1, stride, stride}}, norm, "_s"),
        time_(*this, {out, out, {size, 1, 1}, {stride, 1, 1}}, norm, "_t") {}

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const override {
    return time_.forward(space_.forward(input, context), context);
  }

 private:
  Conv3dNorm space_;
  Conv3dNorm time_;
};

class Pool final : public Stage {
 public:
  Pool(const Triple& kernel, const Triple& stride) : kernel_(kernel), stride_(stride) {}

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const override {
    return max_pool3d(input, kernel_, stride_, context.compute);
  }

 private:
  Triple kernel_;
  Triple stride_;
};

// The channels of an Inception block: branch 0's output, branch 1's hidden and output, branch 2's
// hidden and output, and branch 3's output.
using InceptionPlan = std::array<std::int64_t, 6>;

class Inception final : public Stage {
 public:
  Inception(std::int64_t in, InceptionPlan plan, const S3dStyle& style) {
    for (std::int64_t& channels : plan) channels = style.scaled(channels);
    const auto branch = [&] { return add<Layer>(fmt::format("branch{}", branches_.size())); };
    branches_.push_back({branch()->add<Pointwise>("0", in, plan[0], style.norm)});
    for (const std::size_t i : {1, 3}) {
      const auto list = branch();
      branches_.push_back({list->add<Pointwise>("0", in, plan[i], style.norm),
                           list->add<Separable>("1", plan[i], plan[i + 1], 3, 1, style.norm)});
    }
    const auto list = branch();
    branches_.push_back({list->add<Pool>("0", Triple{3, 3, 3}, Triple{1, 1, 1}),
                         list->add<Pointwise>("1", in, plan[5], style.norm)});
    out_channels_ = plan[0] + plan[2] + plan[4] + plan[5];
  }

  std::int64_t out_channels() const { return out_channels_; }

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const override {
    std::vector<at::Tensor> parts;
    for (const auto& branch : branches_) {
      at::Tensor& maps = parts.emplace_back(input);
      for (const auto& stage : branch) maps = stage->forward(maps, context);
    }
    return at::cat(parts, 1);
  }

 private:
  std::vector<std::vector<std::shared_ptr<Stage>>> branches_;
  std::int64_t out_channels_;
};

// Renames weights from torchvision's numbered layers to SLRT's named ones.
TensorMap in_slrt_words(const TensorMap& file) {
  const std::vector<std::pair<std::regex, const char*>> rules{
      {std::regex(R"(^features(\.[03]|\.\d+\.branch[12]\.1)\.0\.0\.)"), "base$1.conv_s."},
      {std::regex(R"(^features(\.[03]|\.\d+\.branch[12]\.1)\.0\.1\.)"), "base$1.bn_s."},
      {std::regex(R"(^features(\.[03]|\.\d+\.branch[12]\.1)\.1\.0\.)"), "base$1.conv_t."},
      {std::regex(R"(^features(\.[03]|\.\d+\.branch[12]\.1)\.1\.1\.)"), "base$1.bn_t."},
      {std::regex(R"(\.branch0\.([01]\.[a-z_]+)$)"), ".branch0.0.$1"},
      {std::regex(R"(^features(.*)\.0\.weight$)"), "base$1.conv.weight"},
      {std::regex(R"(^features(.*)\.1\.([a-z_]+)$)"), "base$1.bn.$2"},
      {std::regex(R"(^backbone\.)"), ""}};
  TensorMap renamed;
  for (const auto& [original, tensor] : file) {
    std::string name = original;
    for (const auto& [pattern, replacement] : rules) {
      name = std::regex_replace(name, pattern, replacement);
    }
    renamed[name] = tensor;
  }
  return renamed;
}

// S3D's weights are distributed as a folder that holds one file.
WeightSource file_in_folder(WeightSource source) {
  const fs::path folder = expand_home(source.path);
  if (std::error_code absent; !fs::is_directory(folder, absent)) return source;
  std::vector<std::string> files;
  for (const auto& entry : sorted_entries(folder)) {
    const std::string path = entry.path();
    if (path.ends_with(".pt") || path.ends_with(".pth.tar")) files.push_back(path);
  }
  if (files.size() > 1) {
    throw InputError("{}: {} holds several files of weights\nName one of them: {}.", source.where,
                     source.path, abridged(files));
  }
  if (!files.empty()) source.path = files.front();
  return source;
}

}  // namespace

std::int64_t S3dStyle::scaled(std::int64_t channels) const {
  return std::max(std::lround(width * static_cast<double>(channels)), 1L);
}

S3d::S3d(const Options& options, std::int64_t in_channels, const S3dStyle& style)
    : frozen_blocks_(options.get_or<std::int64_t>("freeze_block", 0, {0, kBlocks})),
      frozen_norm_eval_(options.get_or("frozen_norm_eval", true)) {
  options.supports_only("use_block", "4");
  if (const auto path = options.find<std::string>("pretrained_ckpt")) {
    pretrained_ = {
        .path = *path, .where = options.where("pretrained_ckpt"), .adapt = in_slrt_words};
  }
  const auto base = add<Layer>("base");
  const auto next = [&] { return std::to_string(base->children().size()); };
  const auto add_inceptions = [&](std::size_t block, std::initializer_list<InceptionPlan> plans) {
    channels_[block] = channels_[block - 1];
    for (const InceptionPlan& plan : plans) {
      const auto inception = base->add<Inception>(next(), channels_[block], plan, style);
      channels_[block] = inception->out_channels();
      blocks_[block].push_back(inception);
    }
  };
  channels_ = {style.scaled(64), style.scaled(192)};
  blocks_[0] = {base->add<Separable>(next(), in_channels, channels_[0], 7, 2, style.norm)};
  blocks_[1] = {base->add<Pool>(next(), Triple{1, 3, 3}, Triple{1, 2, 2}),
                base->add<Pointwise>(next(), channels_[0], channels_[0], style.norm),
                base->add<Separable>(next(), channels_[0], channels_[1], 3, 1, style.norm)};
  blocks_[2] = {base->add<Pool>(next(), Triple{1, 3, 3}, Triple{1, 2, 2})};
  add_inceptions(2, {{64, 96, 128, 16, 32, 32}, {128, 128, 192, 32, 96, 64}});
  blocks_[3] = {base->add<Pool>(next(), Triple{3, 3, 3}, Triple{2, 2, 2})};
  add_inceptions(3, {{192, 96, 208, 16, 48, 64},
                     {160, 112, 224, 24, 64, 64},
                     {128, 128, 256, 24, 64, 64},
                     {112, 144, 288, 32, 64, 64},
                     {256, 160, 320, 32, 128, 128}});
  for (const auto& block : std::span(blocks_).first(frozen_blocks_)) {
    for (const auto& stage : block) stage->freeze();
  }
}

void S3d::initialize(const InitContext& context) {
  if (pretrained_) context.load(weights(), file_in_folder(*pretrained_));
}

void S3d::train(bool on) {
  Layer::train(on);
  if (!frozen_norm_eval_) return;
  for (const auto& block : std::span(blocks_).first(frozen_blocks_)) {
    for (const auto& stage : block) stage->eval();
  }
}

at::Tensor S3d::first_block(const at::Tensor& packed, const Unpack& unpack,
                            const ForwardContext& context) const {
  const Stage& stem = *blocks_[0][0];
  return run_segment(stem, {packed}, context,
                     [&stem, unpack](at::TensorList inputs, const auto& inner) {
                       return stem.forward(unpack(inputs[0]), inner);
                     });
}

at::Tensor S3d::later_block(std::size_t block, at::Tensor maps,
                            const ForwardContext& context) const {
  for (const auto& stage : blocks_[block]) maps = run_block(*stage, maps, context);
  return maps;
}

}  // namespace keel::sign
