// The kernels of segmentation against plain forms of them, on the CPU and, where there is one, a
// GPU.

#include "models/nn/position_bias.h"
#include "models/ops/attention/attention.h"
#include "models/ops/conv/joined_convolution.h"
#include "models/ops/loss/pixel_entropy.h"
#include "models/ops/resize/resample.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

class MapKernels : public OnEachDevice {
 protected:
  std::vector<std::int64_t> any_size() { return {1 + random.below(19), 1 + random.below(19)}; }

  at::Tensor maps(std::int64_t channels, c10::ScalarType dtype) {
    const auto size = any_size();
    return noise({2, channels, size[0], size[1]}, random, dtype);
  }

  /// `function` takes whether it is to be tuned.
  void expect_as_plain(const std::function<Tensors(const Tensors&, bool)>& function,
                       const Tensors& inputs, c10::ScalarType dtype) {
    const at::Tensor weights = noise(function(inputs, false)[0].sizes(), random, dtype);
    Tensors moved;
    for (const at::Tensor& input : inputs) moved.push_back(there(input.to(dtype)));
    const auto tuned = [&](const Tensors& in) { return function(in, true); };
    const auto plain = [&](const Tensors& in) { return function(in, false); };
    expect_close(with_gradients(tuned, moved, weights, false),
                 with_gradients(plain, inputs, weights, true), dtype);
  }
};

TEST_P(MapKernels, ResizeAndPoolAsATenDoes) {
  for (int round = 0; round < 120; ++round) {
    const c10::ScalarType dtype = kTypes[round % 4];
    const auto size = any_size();
    const at::Tensor input = maps(round % 5 == 0 ? 70 : 3, dtype).to(at::kDouble);
    SCOPED_TRACE(fmt::format("{} to {}, round {}", input.sizes(), size, round));
    expect_as_plain(
        [&](const Tensors& in, bool tuned) {
          return Tensors{round % 3 == 2 ? adaptive_average_pool(in[0], size, tuned)
                                        : resize_bilinear(in[0], size, round % 3 == 1, tuned)};
        },
        {input}, dtype);
  }
}

TEST_P(MapKernels, AConvolutionOfJoinedMapsNeedsNoJoining) {
  for (int round = 0; round < 30; ++round) {
    const std::int64_t taps = 1 + 2 * (round % 3);
    const Tensors inputs{noise({5, 9, taps, taps}, random, at::kDouble),
                         noise({5}, random, at::kDouble), maps(4, at::kDouble),
                         maps(2, at::kDouble), maps(3, at::kDouble)};
    // On a GPU, float32 convolutions are TF32.
    const c10::ScalarType dtype = GetParam() == at::kCPU ? kTypes[round % 2] : at::kDouble;
    expect_as_plain(
        [&](const Tensors& in, bool tuned) {
          const JoinedMaps joined{{in[2], in[3], in[4]}, round % 5 == 0};
          const ConvEpilogue epilogue{in[1], round % 4 == 0 ? Activation::relu : Activation::none};
          return Tensors{
              tuned ? conv2d_joined(joined, in[0], {GetParam(), dtype}, epilogue)
                    : conv2d_plain(joined.join(false), in[0], {.padding = taps / 2}, epilogue)};
        },
        inputs, dtype);
  }
}

TEST_P(MapKernels, FusedEntropyPassesOverEveryLabelThatIsNoClass) {
  for (int round = 0; round < 60; ++round) {
    const c10::ScalarType dtype = kTypes[round % 2];
    const std::int64_t classes = round % 10 == 0 ? 255 : 2 + random.below(12);
    const at::Tensor logits = (maps(classes, dtype) * (round % 7 == 0 ? 64 : 1)).to(at::kDouble);
    const auto size = any_size();
    const at::Tensor bytes = integers(0, 256, {2, 2 * size[0], 2 * size[1]});
    const at::Tensor labels = at::where(bytes % 3 == 0, bytes, bytes % classes).to(at::kByte);
    const at::Tensor weights = noise({classes}, random).abs();
    SCOPED_TRACE(fmt::format("{} for {}, round {}", logits.sizes(), labels.sizes(), round));
    expect_as_plain(
        [&](const Tensors& in, bool tuned) {
          const c10::Device device = in[0].device();
          const auto [loss, correct] = (tuned ? pixel_entropy_fused : pixel_entropy_plain)(
              {in[0], labels.to(device), weights.to(device), round % 3 == 0});
          return Tensors{loss, correct};
        },
        {logits}, dtype);
  }
}

TEST_P(MapKernels, FusedAttentionGivesTheBiasItsGradient) {
  for (const c10::ScalarType dtype : {at::kDouble, at::kFloat, at::kBFloat16}) {
    for (const std::int64_t tokens : {2, 17, 70}) {
      const std::vector<std::int64_t> each{2, 3, tokens, 8};
      Tensors inputs;
      for (const auto& shape : {each, each, each, {3, tokens, tokens}}) {
        inputs.push_back(noise(shape, random, dtype).to(at::kDouble));
      }
      expect_as_plain(
          [](const Tensors& in, bool tuned) {
            const AttentionArguments arguments{in[0], in[1], in[2], in[3]};
            return Tensors{tuned ? attention_fused(arguments) : attention_plain(arguments)};
          },
          inputs, dtype);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Device, MapKernels, testing::Values(at::kCPU, at::kCUDA), device_name);

TEST(PositionBias, OfASmallerGridIsThatOfItsPatchesInTheWindow) {
  const PatchGrid window{3, 4};
  const at::Tensor table = at::arange(table_rows(window)).unsqueeze(1);
  const at::Tensor tokens = at::tensor({0L, 1L, 2L, 3L, 5L, 6L, 7L});
  EXPECT_TRUE(spread_position_bias(table, window, {2, 3})[0].equal(
      position_index(window).index_select(0, tokens).index_select(1, tokens)));
}

TEST(PositionBias, AResizedTableKeepsItsNearestOffsetsAndTheClassToken) {
  Random random{RandomKey(2)};
  const at::Tensor table = noise({table_rows(PatchGrid{5, 5}), 2}, random, at::kDouble);
  const at::Tensor resized = resize_position_table(table, {7, 8}).value_or(table);
  ASSERT_EQ(resized.size(0), 13 * 15 + 3);
  const auto centre = [](const at::Tensor& rows, std::int64_t height, std::int64_t width) {
    return rows.slice(0, 0, -3)
        .view({height, width, 2})
        .narrow(0, height / 2 - 1, 3)
        .narrow(1, width / 2 - 1, 3);
  };
  EXPECT_TRUE(centre(resized, 13, 15).allclose(centre(table, 9, 9)));
  EXPECT_TRUE(resized.slice(0, -3).equal(table.slice(0, -3)));
  EXPECT_FALSE(resize_position_table(table.slice(0, 1), {7, 8}));
}

}  // namespace
}  // namespace keel
