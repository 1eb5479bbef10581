#include <hwy/targets.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/convolution.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

void check_winograd(const ConvRecipe& recipe, Random& random) {
  SCOPED_TRACE(fmt::format("{} by {}, dilation {}", recipe.input, recipe.weight, recipe.dilation));
  const at::Tensor x = with_channels_last(noise(recipe.input, random, recipe.dtype).relu());
  const at::Tensor weight = with_channels_last(noise(recipe.weight, random));
  const at::Tensor bias = noise({weight.size(0)}, random);
  const at::Tensor dy = with_channels_last(
      noise({x.size(0), weight.size(0), x.size(2), x.size(3)}, random, recipe.dtype));
  const auto plain = [&](const Tensors& in) {
    return Tensors{conv2d_plain(in[0], in[1], {1, recipe.dilation, recipe.dilation}, {in[2]})};
  };
  Tensors exact = with_gradients(plain, {x, weight, bias}, dy, true);
  if (recipe.activation == Activation::relu) exact[0] = exact[0].relu();

  const auto plan = plan_winograd(recipe);
  const auto [dweight, dbias] = plan->parameter_gradients(dy, x);
  expect_close({plan->forward(x, plan->pack(weight), bias, {}), plan->input_gradient(dy, weight),
                dweight, dbias},
               exact, recipe.dtype);
}

ConvRecipe three_by_three(const std::vector<std::int64_t>& input, std::int64_t outputs,
                          c10::ScalarType dtype, std::int64_t dilation = 1, bool relu = false) {
  return {input,
          {outputs, input[1], 3, 3},
          dtype,
          {1, 1},
          {dilation, dilation},
          dilation,
          true,
          relu ? Activation::relu : Activation::none};
}

class Winograd : public testing::TestWithParam<c10::ScalarType> {
 protected:
  void SetUp() override {
    if (!has_direct_conv2d({.dtype = GetParam()})) GTEST_SKIP() << "it needs oneDNN, and bf16";
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  Random random{RandomKey(10)};
};

TEST_P(Winograd, MatchesThePlainFormOnEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(hwy::TargetName(target));
    for (int trial = 0; trial < 8; ++trial) {
      const std::int64_t height = 1 + random.below(19);
      const std::int64_t width = 1 + random.below(19);
      const std::int64_t images = 1 + random.below(3) + 160 / (height * width);
      const std::vector input{images, 16 * (1 + random.below(5)), height, width};
      const std::int64_t outputs = 16 * (1 + random.below(5));
      const std::int64_t dilation = 1 + random.below(4);
      check_winograd(three_by_three(input, outputs, GetParam(), dilation, trial % 2 == 0), random);
    }
  }
}

TEST_P(Winograd, TakesALargeMapInChunks) {
  check_winograd(three_by_three({3, 32, 101, 117}, 48, GetParam()), random);
}

TEST_P(Winograd, PassesNanThroughItsRelu) {
  const ConvRecipe recipe = three_by_three({1, 16, 8, 8}, 16, GetParam(), 1, /*relu=*/true);
  const at::Tensor x = with_channels_last(noise(recipe.input, random, GetParam()));
  x[0][3][5][5] = NAN;
  const auto plan = plan_winograd(recipe);
  const at::Tensor packed = plan->pack(with_channels_last(noise(recipe.weight, random)));
  const at::Tensor y = plan->forward(x, packed, at::zeros({16}), {});
  EXPECT_TRUE(y.select(2, 5).select(2, 5).isnan().all().item<bool>());
}

INSTANTIATE_TEST_SUITE_P(Types, Winograd, testing::Values(at::kFloat, at::kBFloat16),
                         [](const auto& entry) { return c10::toString(entry.param); });

TEST(WinogradChoice, IsForWideUnstridedLayersWithEnoughPixels) {
  if (!has_direct_conv2d({})) GTEST_SKIP() << "this build has no oneDNN";
  ConvRecipe recipe = three_by_three({2, 256, 56, 56}, 256, at::kFloat);
  EXPECT_TRUE(winograd_pays(recipe));
  recipe.strides = {2, 2};
  EXPECT_FALSE(winograd_pays(recipe));
  EXPECT_FALSE(winograd_pays(three_by_three({2, 256, 56, 56}, 36, at::kFloat)));
  EXPECT_FALSE(winograd_pays(three_by_three({1, 256, 3, 4}, 256, at::kFloat)));
}

}  // namespace
}  // namespace keel
