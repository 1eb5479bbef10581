// Each tuned kernel against its plain form, which runs in float64 on the same values.

#include "models/augment/preprocessor.h"
#include "models/image/image.h"
#include "models/ops/conv/convolution.h"
#include "models/ops/norm/batch_norm.h"
#include "models/ops/random/dropout.h"
#include "runtime/device/cuda.h"
#include "runtime/device/trials.h"
#include "tests/models/numerics.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

// In bf16, rounding would decide on which side of a jump in the slope some values lie.
Activation activation_for(c10::ScalarType dtype, Random& random) {
  return dtype == at::kFloat ? any_activation(random) : static_cast<Activation>(random.below(4));
}

void check_batch_norm(Random& random, c10::ScalarType dtype,
                      std::optional<c10::Device> device = {}) {
  const std::int64_t channels = (1 + random.below(70)) * (device ? 8 : 1);
  const std::vector shape{2 + random.below(3), channels, 2 + random.below(30),
                          1 + random.below(30)};
  // An accelerator's kernel fuses only ReLU.
  const Activation activation =
      device ? static_cast<Activation>(random.below(2)) : activation_for(dtype, random);
  const bool residual = random.chance(0.5);
  const bool frozen = random.chance(0.3);
  SCOPED_TRACE(fmt::format("{} activation {} residual {} frozen {}", shape,
                           static_cast<int>(activation), residual, frozen));
  const at::Tensor mean = noise({channels}, random);
  const at::Tensor variance = noise({channels}, random).exp();
  const Tensors inputs{noise(shape, random, dtype) * 2 + 1, noise({channels}, random),
                       noise({channels}, random), noise(shape, random, dtype)};
  const at::Tensor weights = noise(shape, random, dtype);
  const auto run = [&](bool exact) {
    const auto function = [&](Tensors in) {
      for (at::Tensor& tensor : in) tensor = exact || !device ? tensor : tensor.to(*device);
      BatchNormArguments arguments{in[0], in[1], in[2], 1e-5};
      arguments.activation = activation;
      if (residual) arguments.residual = in[3];
      if (frozen) arguments.mean = mean.to(in[1].options());
      if (frozen) arguments.variance = variance.to(in[1].options());
      BatchNormKernel kernel = fastest_batch_norm(arguments);
      EXPECT_EQ(kernel == batch_norm_plain, exact || (dtype == at::kHalf && in[0].is_cpu()));
      if (device && !exact) kernel = batch_norm_fused_on_device;
      const BatchNormResult result = kernel(arguments);
      return Tensors{result.output, result.mean, result.variance};
    };
    return with_gradients(function, inputs, weights, exact);
  };
  expect_close(run(false), run(true), dtype);
}

// On the CPU, this tests the arithmetic that the kernels are tried against.
TEST(FusedBatchNorm, ForAcceleratorsMatchesThePlainForm) {
  Random random(RandomKey(7));
  for (const auto device : {at::kCPU, survey_cuda().gpus.empty() ? at::kCPU : at::kCUDA}) {
    for (int trial = 0; trial < 45; ++trial) {
      check_batch_norm(random, std::array{at::kFloat, at::kBFloat16, at::kHalf}[trial % 3], device);
    }
  }
  EXPECT_THAT(take_failed_trials(), testing::IsEmpty());
}

TEST(Dropout, DrawsTheMaskOfATensGeneratorOnEveryDevice) {
  Random random(RandomKey(2));
  for (const auto device : {at::kCPU, survey_cuda().gpus.empty() ? at::kCPU : at::kCUDA}) {
    for (const std::int64_t count : {0, 1, 623, 624, 625, 100'000}) {
      const RandomKey key(random.bits());
      const at::Tensor kept = at::rand({count}, make_generator(key)) >= 0.3;
      EXPECT_TRUE(dropout(at::ones({count}, device), 0.3, key).gt(0).cpu().equal(kept)) << count;
    }
  }
  EXPECT_THAT(take_failed_trials(), testing::IsEmpty());
}

TEST(FusedBatchNorm, MatchesThePlainFormOnEveryInstructionSet) {
  on_each_instruction_set([] {
    Random random(RandomKey(7));
    for (int trial = 0; trial < 40; ++trial) {
      check_batch_norm(random, trial % 2 == 0 ? at::kFloat : at::kBFloat16);
    }
  });
}

TEST(FusedGroupNorm, MatchesThePlainFormOnEveryInstructionSet) {
  on_each_instruction_set([] {
    Random random(RandomKey(5));
    for (int trial = 0; trial < 40; ++trial) {
      const auto dtype = trial % 2 == 0 ? at::kFloat : at::kBFloat16;
      const std::int64_t groups = 1 + random.below(6);
      const std::vector shape{1 + random.below(3), groups * (1 + random.below(12)),
                              2 + random.below(30), 2 + random.below(30)};
      const Activation activation = activation_for(dtype, random);
      const bool residual = random.chance(0.3);
      SCOPED_TRACE(fmt::format("{} in {} groups, activation {}, residual {}", shape, groups,
                               static_cast<int>(activation), residual));
      const Tensors inputs{noise(shape, random, dtype) * 2 + 1, noise({shape[1]}, random),
                           noise({shape[1]}, random), noise(shape, random, dtype)};
      const at::Tensor weights = noise(shape, random, dtype);
      const auto run = [&](bool exact) {
        const auto function = [&](const Tensors& in) {
          const BatchNormArguments arguments{
              in[0], in[1], in[2], 1e-5, {}, {}, residual ? in[3] : at::Tensor(), activation};
          return Tensors{exact ? group_norm(arguments, groups, /*tuned=*/false)
                               : group_norm_fused(arguments, groups)};
        };
        return with_gradients(function, inputs, weights, exact);
      };
      expect_close(run(false), run(true), dtype);
    }
  });
}

TEST(FusedBatchNorm, KeepsASmallVarianceUnderALargeMeanAndPassesNanOn) {
  Random random(RandomKey(8));
  for (const auto device : {at::kCPU, survey_cuda().gpus.empty() ? at::kCPU : at::kCUDA}) {
    const at::Tensor x = noise({8, 8, 300, 300}, random).to(device) + 1e4;
    const BatchNormArguments arguments{.input = x,
                                       .weight = x.new_ones({8}),
                                       .bias = x.new_zeros({8}),
                                       .activation = Activation::relu};
    const BatchNormKernel fused = fastest_batch_norm(arguments);
    EXPECT_TRUE(
        fused(arguments).variance.allclose(x.to(at::kDouble).var({0, 2, 3}).to(at::kFloat), 1e-3));
    x[0][1][2][3] = NAN;
    EXPECT_TRUE(fused(arguments).output.select(1, 1).isnan().all().item<bool>());
  }
}

TEST(DirectConvolution, MatchesThePlainForm) {
  if (!has_direct_conv2d({})) GTEST_SKIP() << "this build has no oneDNN";
  Random random(RandomKey(9));
  for (int trial = 0; trial < 120; ++trial) {
    const auto dtype = trial % 2 == 0 ? at::kFloat : at::kBFloat16;
    if (!has_direct_conv2d({.dtype = dtype})) continue;
    const auto any_taps = [&] { return std::array<std::int64_t, 3>{1, 3, 7}[random.below(3)]; };
    const bool is_square = random.chance(0.6);
    const std::int64_t rows = any_taps();
    const std::int64_t columns = is_square ? rows : any_taps();
    const std::int64_t dilation = 1 + random.below(2);
    const std::int64_t stride = 1 + random.below(2);
    const std::int64_t groups = random.chance(0.6) ? 1 : 2 + random.below(7);
    const ConvGeometry geometry{{stride, is_square ? stride : 1 + random.below(2)},
                                {rows / 2 * dilation, columns / 2 * dilation},
                                dilation,
                                groups};
    const auto any_channels = [&] { return groups * (1 + random.below(groups == 1 ? 40 : 4)); };
    const std::vector shape{1 + random.below(3), any_channels(), 1 + random.below(14),
                            1 + random.below(14)};
    const std::int64_t outputs = any_channels();
    const Tensors inputs{
        noise(shape, random, dtype),
        noise({outputs, shape[1] / groups, rows, columns}, random, dtype).to(at::kFloat),
        noise({outputs}, random)};
    const bool bias = random.chance(0.5);
    const Activation activation = activation_for(dtype, random);
    SCOPED_TRACE(fmt::format("{} by {}, stride {} bias {} activation {}", shape, inputs[1].sizes(),
                             geometry.stride.list(), bias, static_cast<int>(activation)));
    const auto plain = [&](const Tensors& in) {
      return Tensors{
          conv2d_plain(in[0], in[1], geometry, {bias ? in[2] : at::Tensor(), activation})};
    };
    const auto direct = [&](const Tensors& in) {
      return Tensors{
          conv2d_direct(in[0], in[1], geometry, dtype, {bias ? in[2] : at::Tensor(), activation})};
    };
    const at::Tensor weights =
        noise(plain({inputs[0].to(at::kFloat), inputs[1], inputs[2]})[0].sizes(), random, dtype);
    expect_close(with_gradients(direct, inputs, weights, false),
                 with_gradients(plain, inputs, weights, true), dtype);
  }
}

TEST(DepthwiseConvolution, MatchesThePlainForm) {
  if (!has_direct_conv2d({})) GTEST_SKIP() << "this build has no oneDNN";
  Random random(RandomKey(10));
  for (int trial = 0; trial < 40; ++trial) {
    const auto dtype = trial % 2 == 0 ? at::kFloat : at::kBFloat16;
    if (!has_direct_conv2d({.dtype = dtype})) continue;
    const std::int64_t channels = 2 + random.below(90);
    const std::int64_t reach = random.below(4);
    const std::int64_t dilation = 1 + random.below(3);
    const ConvGeometry geometry{1 + random.below(2), random.below(reach * dilation + 1), dilation,
                                channels};
    const auto any_side = [&] { return 2 * reach * dilation + 1 + random.below(30); };
    const Tensors inputs{
        noise({1 + random.below(2), channels, any_side(), any_side()}, random, dtype),
        noise({channels, 1, 2 * reach + 1, 2 * reach + 1}, random, dtype).to(at::kFloat),
        noise({channels}, random)};
    SCOPED_TRACE(
        fmt::format("{} by {}, dilation {}", inputs[0].sizes(), inputs[1].sizes(), dilation));
    const auto plain = [&](const Tensors& in) {
      return Tensors{conv2d_plain(in[0], in[1], geometry, {in[2]})};
    };
    const auto direct = [&](const Tensors& in) {
      return Tensors{conv2d_direct(in[0], in[1], geometry, dtype, {in[2]})};
    };
    const at::Tensor weights =
        noise(plain({inputs[0].to(at::kFloat), inputs[1], inputs[2]})[0].sizes(), random, dtype);
    expect_close(with_gradients(direct, inputs, weights, false),
                 with_gradients(plain, inputs, weights, true), dtype);
  }
}

TEST(ImagePreprocessor, TheTableMatchesThePlainFormAndPads) {
  const ImagePreprocessor preprocessor({{1, 2, 3}, {4, 5, 6}, true, 4, -9}, 3);
  const std::vector<Sample> samples{{"a", {{kImage, at::randint(256, {5, 7, 3}, at::kByte)}}},
                                    {"b", {{kImage, at::randint(256, {8, 3, 3}, at::kByte)}}}};
  const Fields batch = preprocessor.collate(samples);
  const at::Tensor plain = preprocessor.forward(batch, {.tuned = false});
  EXPECT_TRUE(preprocessor.forward(batch, {}).equal(plain));
  EXPECT_THAT(plain.sizes(), testing::ElementsAre(2, 3, 8, 8));
  EXPECT_EQ(plain[1][0][0][3].item<float>(), -9);
  EXPECT_FLOAT_EQ(plain[0][0][4][6].item<float>(),
                  (samples[0].fields.at(kImage)[4][6][2].item<float>() - 1) / 4);
}

TEST(ImagePreprocessor, KeepsFloatsInABatchThatStartsWithBytes) {
  const ImagePreprocessor preprocessor({}, 1);
  const std::vector<Sample> samples{{"a", {{kImage, at::ones({1, 1, 1}, at::kByte)}}},
                                    {"b", {{kImage, at::full({1, 1, 1}, 300.5F)}}}};
  EXPECT_TRUE(preprocessor.forward(preprocessor.collate(samples), {})
                  .flatten()
                  .equal(at::tensor({1.0F, 300.5F})));
}

TEST(Dropout, DependsOnItsKeyAloneAndKeepsTheMean) {
  const at::Tensor ones = at::ones({100, 100});
  const at::Tensor dropped = dropout(ones, 0.25, RandomKey(1));
  at::manual_seed(5);
  EXPECT_TRUE(dropout(ones, 0.25, RandomKey(1)).equal(dropped));
  EXPECT_FALSE(dropout(ones, 0.25, RandomKey(2)).equal(dropped));
  EXPECT_NEAR(dropped.eq(0).to(at::kFloat).mean().item<float>(), 0.25, 0.02);
  EXPECT_NEAR(dropped.mean().item<float>(), 1, 0.03);
}

}  // namespace
}  // namespace keel
