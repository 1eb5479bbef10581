// The sparse middle encoder of Yan et al., 2018, "SECOND: Sparsely Embedded Convolutional
// Detection". It matches MMDetection3D's SparseEncoder.
#include "models/tasks/detection3d/networks/sparse_encoder.h"

#include <ATen/ATen.h>

#include "models/nn/fill.h"
#include "models/nn/head_options.h"
#include "models/ops/sparse/sparse_convolution.h"
#include "models/tasks/detection3d/networks/row_layer.h"
#include "runtime/device/transfer.h"
#include "runtime/model/recompute.h"

namespace keel::detection3d {
namespace {

std::string pairs_field(std::size_t wiring) { return fmt::format("index_pairs.{}", wiring); }

class SparseConv final : public Layer {
 public:
  SparseConv(std::int64_t in_channels, std::int64_t out_channels, const Zyx& size)
      : weight_(register_parameter(
            "weight", at::empty({size[0], size[1], size[2], in_channels, out_channels}))) {}

  // As in MMCV, PyTorch's default initialisation is applied although the axes are in another order.
  void reset(RandomKey key) override { fill_like_pytorch(weight_, {}, key); }

  at::Tensor forward(const at::Tensor& rows, const IndexPairs& pairs,
                     const ForwardContext& context) const {
    return context.output(*this, sparse_convolution(rows, weight_, pairs));
  }

 private:
  at::Tensor weight_;
};

// Upstream's configs add one cell along z, so that downsampling leaves a depth of two.
Zyx read_room(const Options& options, const Zyx& grid) {
  const Zyx usual{grid[0] + 1, grid[1], grid[2]};
  const auto given =
      options.tuple<std::int64_t>("sparse_shape", {usual.begin(), usual.end()}, {1, kMaxGridSide});
  if (given[0] < grid[0] || given[1] != grid[1] || given[2] != grid[2]) {
    options.fail("sparse_shape",
                 fmt::format("is {}, and voxel_size cuts point_cloud_range into {}\n"
                             "Leave it out, or set it to {}.",
                             given, grid, usual));
  }
  return {given[0], given[1], given[2]};
}

// Only a stage's first padding has an effect, since its other convolutions are submanifold.
Zyx read_padding(const Options& options, std::size_t stage) {
  const Node* all = options.take("encoder_paddings");
  if (!all) return {stage == 3 ? 0 : 1, 1, 1};
  const Node* own = all->find(fmt::format("{}.0", stage));
  if (!own) options.fail("encoder_paddings", "must have a list for each of encoder_channels'");
  const std::string path = fmt::format("{}.{}.0", options.path("encoder_paddings"), stage);
  const Node holder{Node::Map{{path, *own}}, own->origin};
  const Options reader(holder);
  const auto sides = reader.one_or_many<std::int64_t>(path, {}, {0, 2});
  if (sides.size() != 1 && sides.size() != 3) reader.fail(path, "must be one number or three");
  return {sides.front(), sides[sides.size() / 2], sides.back()};
}

}  // namespace

class SparseEncoder::Block final : public Layer {
 public:
  Block(std::int64_t in_channels, std::int64_t out_channels, const Zyx& size,
        const NormConfig& norm)
      : conv_(add<SparseConv>("0", in_channels, out_channels, size)),
        norm_(add<BatchNorm>("1", out_channels, norm)) {}

  at::Tensor forward(const at::Tensor& rows, const IndexPairs& pairs,
                     const ForwardContext& context) const {
    return norm_->forward_rows(conv_->forward(rows, pairs, context), context, /*relu=*/true);
  }

 private:
  std::shared_ptr<SparseConv> conv_;
  std::shared_ptr<BatchNorm> norm_;
};

SparseEncoder::SparseEncoder(const Options& options, const Context& context)
    : room_(read_room(options, context.grid.shape())),
      output_grid_(room_),
      channels_(read_shared_channels(options, "in_channels", {context.in_channels})) {
  options.supports_only("order", "[conv, norm, act]");
  options.supports_only("block_type", "conv_module");
  options.supports_only("return_middle_feats", "false");
  constexpr Bounds kWidth{1, 8192};
  const Wiring submanifold{{}, true};
  add_block(*this, "conv_input", options.get_or<std::int64_t>("base_channels", 16, kWidth),
            submanifold, options);

  const auto stages = options.get_or<std::vector<std::vector<std::int64_t>>>(
      "encoder_channels", {{16}, {32, 32, 32}, {64, 64, 64}, {64, 64, 64}}, kWidth);
  options.take("encoder_paddings");
  const auto layers = add<Layer>("encoder_layers");
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const auto stage = layers->add<Layer>(fmt::format("encoder_layer{}", i + 1));
    for (std::size_t j = 0; j < stages[i].size(); ++j) {
      const Wiring wiring =
          i > 0 && j == 0
              ? Wiring{{.stride = {2, 2, 2}, .padding = read_padding(options, i)}, false}
              : submanifold;
      add_block(*stage, std::to_string(j), stages[i][j], wiring, options);
    }
  }
  add_block(*this, "conv_out", options.get_or<std::int64_t>("output_channels", 128, kWidth),
            {{.size = {3, 1, 1}, .stride = {2, 1, 1}, .padding = {}}, false}, options);
}

void SparseEncoder::add_block(Layer& owner, const std::string& name, std::int64_t channels,
                              const Wiring& wiring, const Options& options) {
  if (wirings_.empty() || !wiring.is_submanifold || !wirings_.back().is_submanifold)
    wirings_.push_back(wiring);
  blocks_.emplace_back(
      owner.add<Block>(name, channels_, channels, wiring.kernel.size, read_slow_norm(options)),
      wirings_.size() - 1);
  channels_ = channels;
  output_grid_ = wiring.kernel.output_grid(output_grid_);
  if (std::ranges::min(output_grid_) > 0) return;
  options.fail({}, fmt::format("leaves nothing of a grid of {} along z, y and x\n"
                               "Use smaller voxels, or fewer stages in encoder_channels.",
                               room_));
}

void SparseEncoder::plan(Sites sites, std::int64_t samples, Fields& batch) const {
  for (std::size_t i = 0; i < wirings_.size(); ++i) {
    const auto& [kernel, is_submanifold] = wirings_[i];
    Sites outputs = is_submanifold ? sites : sites.reached_by(kernel);
    const IndexPairs pairs = sites.pair_with(outputs, kernel);
    batch[pairs_field(i)] = pairs.rows;
    batch[on_host(pairs_field(i))] = pairs.counts;
    sites = std::move(outputs);
  }
  plan_map(sites, output_grid_, samples, batch);
}

at::Tensor SparseEncoder::forward(at::Tensor rows, const Fields& batch,
                                  const ForwardContext& context) const {
  for (const auto& [block, wiring] : blocks_) {
    const IndexPairs pairs{batch.at(pairs_field(wiring)), batch.at(on_host(pairs_field(wiring)))};
    rows = run_block(*block, rows, context, pairs);
  }
  return lay_out(rows, output_grid_, batch, context.compute);
}

}  // namespace keel::detection3d
