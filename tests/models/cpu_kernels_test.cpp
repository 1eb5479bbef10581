// The kernels that only the CPU has, against plain forms in float64.

#include "models/nn/conv_module.h"
#include "models/nn/linear.h"
#include "models/ops/attention/cpu_attention.h"
#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/pooling.h"
#include "models/ops/linear.h"
#include "models/ops/loss/focal_loss.h"
#include "models/ops/loss/pixel_entropy.h"
#include "models/ops/resize/resample.h"
#include "models/ops/resize/resized_argmax.h"
#include "models/ops/tokens/tokens.h"
#include "runtime/core/single_threaded.h"
#include "runtime/model/fixed_weights.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

class CpuKernels : public testing::Test {
 protected:
  using Form = std::function<at::Tensor(const Tensors&)>;

  std::int64_t up_to(std::int64_t most) { return 1 + random.below(most); }

  void expect_same(const Form& tuned, const Form& plain, const Tensors& inputs,
                   c10::ScalarType dtype = at::kFloat) {
    const at::Tensor weights = noise(tuned(inputs).sizes(), random, dtype);
    const auto run = [&](const Form& form, bool exact) {
      return with_gradients([&](const Tensors& in) { return Tensors{form(in)}; }, inputs, weights,
                            exact);
    };
    expect_close(run(tuned, false), run(plain, true), dtype);
  }

  Random random{RandomKey(3)};
};

TEST_F(CpuKernels, WeightGradientsHoldAcrossBlocksAndThreads) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial) {
      const ThreadCount threads(1 + trial % 3);
      const std::int64_t taps = up_to(3);
      const std::int64_t dilation = trial % 4 == 0 ? 9 : 1;
      ConvRecipe recipe{{up_to(3), up_to(trial % 2 == 0 ? 450 : 9), 2 + up_to(20), 2 + up_to(20)},
                        {},
                        random.chance(0.5) ? at::kBFloat16 : at::kFloat,
                        {up_to(2), up_to(2)},
                        {taps / 2 * dilation, taps / 2 * dilation},
                        dilation,
                        random.chance(0.5)};
      recipe.weight = {up_to(trial % 5 == 0 ? 300 : 30), recipe.input[1], taps, taps};
      SCOPED_TRACE(fmt::format("{} by {}", recipe.input, recipe.weight));
      const at::Tensor x = with_channels_last(noise(recipe.input, random, recipe.dtype));
      const at::Tensor dy = with_channels_last(noise(recipe.output(), random, recipe.dtype));
      const auto convolve = [&](const Tensors& in) {
        return Tensors{
            at::conv2d(x.to(at::kDouble), in[0], in[1], recipe.strides, recipe.padding, dilation)};
      };
      const Tensors exact = with_gradients(
          convolve, {at::zeros(recipe.weight), at::zeros({recipe.weight[0]})}, dy, true);
      const auto [weight, bias] = dense_parameter_gradients(recipe, dy, x);
      expect_close({weight, bias}, {exact[1], recipe.bias ? exact[2] : at::Tensor()}, at::kFloat);
    }
  });
}

TEST_F(CpuKernels, AttentionTakesMasksAndOtherCountsOfKeys) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 18; ++trial) {
      const ThreadCount threads(1 + trial % 3);
      const std::int64_t count = up_to(2);
      const std::int64_t heads = up_to(2);
      const std::int64_t keys = up_to(90);
      const std::int64_t depth = up_to(70);
      const auto dtype = trial >= 12 ? at::kBFloat16 : at::kFloat;
      const Tensors inputs{noise({count, up_to(220), heads, depth}, random, dtype).transpose(1, 2),
                           noise({count, heads, depth, keys + 1}, random, dtype).mT(),
                           noise({count, heads, keys + 1, up_to(70)}, random, dtype)};
      at::Tensor visible;
      if (trial % 2 == 1) {
        visible = noise({count, 1, trial % 4 == 1 ? 1 : inputs[0].size(2), keys + 1}, random) > 0;
        visible.narrow(3, 0, 2).fill_(true);
      }
      SCOPED_TRACE(fmt::format("{} and {}", inputs[0].sizes(), inputs[2].sizes()));
      expect_same(
          [&](const Tensors& in) { return attention_on_cpu({in[0], in[1], in[2], {}, visible}); },
          [&](const Tensors& in) { return attention_plain({in[0], in[1], in[2], {}, visible}); },
          inputs, dtype);
    }
  });
}

TEST_F(CpuKernels, AttentionInWindowsGivesTheBiasItsGradient) {
  for (int trial = 0; trial < 24; ++trial) {
    const ThreadCount threads(1 + trial % 3);
    const auto dtype = trial % 4 == 3 ? at::kBFloat16 : at::kFloat;
    const std::int64_t windows = up_to(3);
    const std::int64_t heads = up_to(3);
    const std::int64_t tokens = 1 + up_to(70);
    const at::Tensor bias = noise({windows, heads, tokens, tokens}, random);
    bias.select(3, 0).sub_(100);  // As between the parts of a shifted window.
    expect_same(
        [&](const Tensors& in) { return self_attention_fused(in[0], heads, in[1]); },
        [&](const Tensors& in) { return attention_plain(split_heads(in[0], heads, in[1])); },
        {noise({up_to(3), windows, tokens, 3 * heads * up_to(40)}, random, dtype),
         trial % 2 == 0 ? bias : bias[0]},
        dtype);
  }
}

TEST_F(CpuKernels, AttentionPassesNanOnAndGivesZerosWhereNoKeyIsSeen) {
  const at::Tensor queries = noise({1, 1, 3, 8}, random);
  const at::Tensor keys = noise({1, 1, 20, 8}, random);
  const at::Tensor visible = at::arange(3).gt(0).view({3, 1});
  EXPECT_TRUE(attention_fused({queries, keys, keys, {}, visible})[0][0][0].equal(at::zeros({8})));
  queries[0][0][1][4] = NAN;
  EXPECT_TRUE(
      attention_fused({queries, keys, keys, {}})[0][0].isnan().all(1).equal(at::arange(3) == 1));
}

TEST_F(CpuKernels, LayerNormReadsAndWritesEitherPrecision) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 16; ++trial) {
      const c10::ScalarType read = trial % 2 == 0 ? at::kFloat : at::kBFloat16;
      const c10::ScalarType written = trial % 4 < 2 ? at::kFloat : at::kBFloat16;
      const std::int64_t channels = 3 + up_to(trial < 8 ? 40 : 800);
      const auto form = [&](bool tuned) -> Form {
        return [=](const Tensors& in) {
          return layer_norm({in[0], in[1], in[2], 1e-5, tuned ? written : at::kDouble},
                            {.tuned = tuned});
        };
      };
      // A mean that is far from zero would show a variance that is taken from raw squares.
      const Tensors inputs{(noise({up_to(3), up_to(150), channels}, random) + 30).to(read),
                           noise({channels}, random), noise({channels}, random)};
      SCOPED_TRACE(fmt::format("trial {}, {}", trial, inputs[0].sizes().vec()));
      EXPECT_EQ(form(true)(inputs).scalar_type(), written);
      expect_same(form(true), form(false), inputs, trial % 4 == 0 ? at::kFloat : at::kBFloat16);
    }
  });
}

TEST_F(CpuKernels, ABranchIsScaledBySampleAndByChannel) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 24; ++trial) {
      const std::vector shape{up_to(4), up_to(200), up_to(trial % 5 == 0 ? 800 : 40)};
      const c10::ScalarType dtype = trial % 2 == 0 ? at::kFloat : at::kBFloat16;
      const at::Tensor factors = trial % 3 == 0 ? at::Tensor() : noise({shape[0], 1, 1}, random);
      const auto form = [&](bool tuned) -> Form {
        return [=](const Tensors& in) {
          return scaled_sum({in[0], in[1], factors, in.size() > 2 ? in[2] : at::Tensor()},
                            {.tuned = tuned});
        };
      };
      Tensors inputs{noise(shape, random, trial % 8 == 3 ? dtype : at::kFloat),
                     noise(shape, random, dtype)};
      if (trial % 4 >= 2) inputs.push_back(noise({shape[2]}, random));
      SCOPED_TRACE(fmt::format("trial {}, {}", trial, shape));
      EXPECT_EQ(form(true)(inputs).scalar_type(), form(false)(inputs).scalar_type());
      expect_same(form(true), form(false), inputs, dtype);
    }
  });
}

TEST_F(CpuKernels, PoolingIsAtensTiesAndNanIncluded) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial) {
      const auto dtype = trial % 2 == 0 ? at::kBFloat16 : at::kFloat;
      const Sides kernel{up_to(5), up_to(5)};
      const PoolGeometry geometry{
          kernel, {up_to(3), up_to(3)}, {random.below(kernel.height / 2 + 1), kernel.width / 2}};
      const auto pool = [&](bool tuned) {
        return
            [&, tuned](const Tensors& in) { return max_pool(in[0], geometry, {.tuned = tuned}); };
      };
      const at::Tensor maps =
          noise({up_to(3), up_to(70), 4 + up_to(9), up_to(9)}, random, dtype).round();
      SCOPED_TRACE(fmt::format("{} by {}", maps.sizes(), kernel.list()));
      expect_same(pool(true), pool(false), {maps}, dtype);
      maps.masked_fill_(maps > 1, NAN).masked_fill_(maps < 0, -INFINITY);
      EXPECT_TRUE(pool(true)({maps}).allclose(pool(false)({maps}), 0, 0, /*equal_nan=*/true));
    }
  });
}

class Products : public CpuKernels {
 protected:
  void SetUp() override {
    if (!has_direct_conv2d({})) GTEST_SKIP() << "this build has no oneDNN";
  }

  c10::ScalarType any_type() {
    const bool is_mixed = random.chance(0.4) && has_direct_conv2d({.dtype = at::kBFloat16});
    return is_mixed ? at::kBFloat16 : at::kFloat;
  }
};

TEST_F(Products, ALinearLayerIsAConvolution) {
  for (int trial = 0; trial < 40; ++trial) {
    const Compute compute{.dtype = any_type()};
    const std::int64_t inputs = trial < 4 ? 1 : up_to(400);
    const std::int64_t outputs = trial % 10 == 0 ? 1 : up_to(300);
    const auto values = [&](at::IntArrayRef shape) {
      return noise(shape, random, compute.dtype).to(at::kFloat);
    };
    const Tensors all{values({8 + up_to(90), 4, inputs}).transpose(0, 1), values({outputs, inputs}),
                      values({outputs})};
    ASSERT_TRUE(runs_as_convolution(all[0], all[1], compute));
    const auto bias = [&](const Tensors& in) { return trial % 3 == 0 ? at::Tensor() : in[2]; };
    SCOPED_TRACE(fmt::format("{} by {}", all[0].sizes(), all[1].sizes()));
    expect_same([&](const Tensors& in) { return linear(in[0], in[1], bias(in), compute); },
                [&](const Tensors& in) { return at::linear(in[0], in[1], bias(in)); }, all,
                compute.dtype);
  }
}

TEST_F(Products, AFeedForwardBlockNeedsNoStoredActivations) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 16; ++trial) {
      const auto activation = static_cast<Activation>(trial % 6);
      const auto dtype = any_type();
      const std::int64_t width = up_to(700);
      const std::int64_t outputs = 8 + up_to(20);
      expect_same(
          [&](const Tensors& in) {
            return activated_linear_fused({in[0], in[1], activation, in[2], in[3]});
          },
          [&](const Tensors& in) {
            return at::linear(activate(in[0] + in[1], activation), in[2], in[3]);
          },
          {noise({up_to(300), width}, random, dtype) * 4, noise({width}, random),
           noise({outputs, width}, random, dtype).to(at::kFloat),
           noise({outputs}, random, dtype).to(at::kFloat)},
          dtype);
    }
  });
}

// In float64 each loss takes the kernel that a GPU runs, which is tested against its formula.
TEST_F(CpuKernels, LossesEqualTheirFormsForAnyDevice) {
  on_each_instruction_set([&] {
    for (const std::int64_t classes : {1, 3, 16, 19, 150}) {
      const at::Tensor labels =
          (noise({2, 9, 31}, random).abs() * 100).to(at::kLong) % (classes + 1);
      const at::Tensor weights = noise({labels.numel()}, random).abs();
      const Form focal = [&](const Tensors& in) {
        return focal_loss(in[0], labels.flatten(), weights, 0.25, classes % 2 == 0 ? 2 : 1.5);
      };
      expect_same(focal, focal, {noise({labels.numel(), classes}, random) * 30});
      const Form entropy = [&](const Tensors& in) {
        return pixel_entropy_fused({in[0], labels.to(at::kByte), weights.slice(0, 0, classes + 1)})
            .loss;
      };
      expect_same(entropy, entropy, {noise({2, classes + 1, 3, 8}, random) * 30});
    }
  });
}

TEST_F(CpuKernels, LossesPassNanOn) {
  const at::Tensor logits = noise({1, 20, 2, 2}, random);
  logits[0][17][1][1] = NAN;
  const at::Tensor labels = at::zeros({1, 2, 2}, at::kByte);
  EXPECT_TRUE(pixel_entropy_fused({logits, labels, at::ones({20})}).loss.isnan().item<bool>());
  EXPECT_TRUE(focal_loss(logits.view({4, 20}), at::zeros({4}, at::kLong), at::ones({4}), 0.25, 2)
                  .isnan()
                  .item<bool>());
}

TEST_F(CpuKernels, LabelsAreTheArgmaxOfTheResizedLogits) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 30; ++trial) {
      const at::Tensor logits = noise({1, 2 + up_to(40), up_to(9), up_to(9)}, random);
      logits[0][-1].copy_(logits[0][1]);  // Of two classes that tie, the first wins.
      const auto any_way = [&] {
        const std::int64_t unpadded = up_to(40);
        return WayBack{unpadded + random.below(8), unpadded, up_to(50)};
      };
      const std::array ways{any_way(), any_way()};
      const auto& [rows, columns] = ways;
      const bool aligns = trial % 2 == 0;
      const at::Tensor unpadded =
          resize_bilinear(logits.to(at::kDouble), {rows.padded, columns.padded}, aligns, false)
              .narrow(2, 0, rows.unpadded)
              .narrow(3, 0, columns.unpadded);
      const at::Tensor exact =
          resize_bilinear(unpadded, {rows.original, columns.original}, aligns, false)[0];
      const at::Tensor labels = resized_argmax(logits[0], ways, aligns);
      EXPECT_LT((exact.amax(0) - exact.gather(0, labels.unsqueeze(0))).max().item<double>(), 1e-5);
      EXPECT_LT(labels.max().item<int>(), logits.size(1) - 1);
    }
  });
}

class Folding : public Products {
 protected:
  void scramble(Layer& layer) {
    layer.eval();
    for (const auto& [name, tensor] : layer.weights()) {
      const at::Tensor values = noise(tensor.sizes(), random);
      tensor.copy_(name.ends_with("var") ? values.exp() : values / (tensor.dim() == 4 ? 10 : 1));
    }
  }

  const at::NoGradGuard no_grad;
  FixedWeights fixed;
  const ForwardContext plain{{.tuned = false}};
};

TEST_F(Folding, GivesWhatTheConvolutionAndItsBatchNormGive) {
  for (int trial = 0; trial < 90; ++trial) {
    const std::int64_t inputs = trial % 2 == 0 ? 64 : up_to(20);
    const bool is_depthwise = trial % 3 == 0;
    const std::int64_t outputs = is_depthwise || trial % 2 == 0 ? inputs : up_to(20);
    const ConvShape shape{inputs,   outputs, 2 * up_to(2) - 1,          up_to(2),
                          up_to(2), {},      is_depthwise ? inputs : 1, trial % 7 == 0};
    Layer both;
    const auto convolution = both.add<Conv2d>("conv", shape, ConvStyle{.bias = random.chance(0.3)});
    const auto norm = both.adopt("bn", FeatureNorm::make(outputs, {}));
    scramble(both);
    Epilogue epilogue{.activation = any_activation(random)};
    const bool adds = random.chance(0.5);
    const ForwardContext tuned{{.dtype = any_type()}};
    FixedWeights own;
    for (const std::int64_t side : {24L, 3 + up_to(9)}) {
      const at::Tensor x = noise({2, inputs, side, side}, random, at::kBFloat16).to(at::kFloat);
      if (adds) epilogue.residual = noise(convolution->forward(x, plain).sizes(), random);
      SCOPED_TRACE(fmt::format("trial {} on {}", trial, x.sizes()));
      expect_close(
          {own.serve([&] { return convolution->forward_into(*norm, x, tuned, epilogue); })},
          {convolution->forward_into(*norm, x, plain, epilogue)}, tuned.compute.dtype);
    }
    EXPECT_TRUE(own.slot(convolution.get(), norm.get()).has_value());
  }
}

TEST_F(Folding, PacksAFeedForwardBlockOnceAndSeesAWeightChange) {
  Linear first(24, 40);
  Linear second(40, 7);
  const at::Tensor x = noise({3, 20, 24}, random);
  for (int trial = 0; trial < 20; ++trial) {
    scramble(trial % 2 == 0 ? first : second);
    if (trial == 0) scramble(second);
    const Activation activation = any_activation(random);
    expect_close({fixed.serve([&] { return second.forward_after(first, activation, x, {}); })},
                 {second.forward_after(first, activation, x, plain)}, at::kFloat);
  }
  EXPECT_TRUE(fixed.slot(&first).has_value() && fixed.slot(&second).has_value());
}

TEST_F(Folding, KeepsApartTheNormsOfASharedConvolutionAndSeesAWeightChange) {
  ConvModule first({8, 8, 3}, NormConfig(), Activation::silu);
  ConvModule second(first, NormConfig());
  const at::Tensor x = noise({1, 8, 5, 5}, random);
  for (int round = 0; round < 2; ++round) {
    scramble(first);
    scramble(second);
    for (const ConvModule* module : {&first, &second}) {
      expect_close({fixed.serve([&] { return module->forward(x, {}); })},
                   {module->forward(x, plain)}, at::kFloat);
    }
  }
}

}  // namespace
}  // namespace keel
