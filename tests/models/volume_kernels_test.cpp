#include "models/ops/conv/pooling.h"
#include "models/ops/norm/batch_norm.h"
#include "runtime/device/cpu.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

class VolumeKernels : public OnEachDevice {
 protected:
  Triple triple(std::int64_t least, std::int64_t most, std::int64_t step = 1) {
    Triple sides{};
    for (std::int64_t& side : sides) side = least + step * random.below((most - least) / step + 1);
    return sides;
  }

  at::Tensor clips(std::int64_t channels, const Triple& size, c10::ScalarType dtype = at::kFloat) {
    return noise({1 + random.below(2), channels, size[0], size[1], size[2]}, random, dtype);
  }

  // `tuned` gets its inputs on the device, and `exact` in float64.
  void expect_alike(const std::function<at::Tensor(const Tensors&)>& tuned,
                    const std::function<at::Tensor(const Tensors&)>& exact, const Tensors& inputs,
                    c10::ScalarType dtype) {
    const at::Tensor weights = noise(exact(inputs).sizes(), random, dtype);
    const auto on_device = [&](Tensors in) {
      for (at::Tensor& tensor : in) tensor = there(tensor);
      return Tensors{tuned(in)};
    };
    expect_close(with_gradients(on_device, inputs, weights, false),
                 with_gradients([&](const Tensors& in) { return Tensors{exact(in)}; }, inputs,
                                weights, true),
                 dtype);
  }
};

TEST_P(VolumeKernels, ConvolutionsMatchTheirPlainForms) {
  for (int trial = 0; trial < 300; ++trial) {
    // TF32, which a GPU may use for float32, has bf16's tolerance.
    const bool rough = GetParam() != at::kCPU || (trial % 2 == 1 && cpu_has_bf16());
    const Compute tuned{GetParam(), rough && GetParam() == at::kCPU ? at::kBFloat16 : at::kFloat};
    const Compute plain{at::kCPU, at::kDouble, false};
    const c10::ScalarType precision = rough ? at::kBFloat16 : at::kFloat;
    const Triple kernel = triple(1, trial % 5 == 0 ? 7 : 3, 2);
    const Triple stride = triple(1, 2);
    const Triple size = triple(1, 8);
    const bool depthwise = trial % 3 == 0;
    const std::int64_t in = 2 + random.below(depthwise ? 90 : 20);
    const std::int64_t out = depthwise ? in : 1 + random.below(20);
    const at::Tensor x = clips(in, size, precision).to(at::kFloat);
    const at::Tensor w =
        noise({out, depthwise ? 1 : in, kernel[0], kernel[1], kernel[2]}, random, precision)
            .to(at::kFloat);
    SCOPED_TRACE(fmt::format("trial {}: {} by {}, stride {}", trial, x.sizes(), w.sizes(), stride));
    expect_alike([&](const Tensors& a) { return conv3d(a[0], a[1], stride, tuned); },
                 [&](const Tensors& a) { return conv3d(a[0], a[1], stride, plain); }, {x, w},
                 precision);
    if (depthwise || kernel == Triple{1, 1, 1}) continue;
    const at::Tensor y =
        noise(conv3d(x, w, stride, plain).sizes(), random, precision).to(at::kFloat);
    expect_alike(
        [&](const Tensors& a) { return conv3d_transposed(a[0], a[1], stride, size, tuned); },
        [&](const Tensors& a) { return conv3d_transposed(a[0], a[1], stride, size, plain); },
        {y, w}, precision);
  }
}

TEST_P(VolumeKernels, PoolingInTwoStepsIsAtensPoolingTiesIncluded) {
  for (int trial = 0; trial < 60; ++trial) {
    const Triple kernel = triple(1, 3, 2);
    const Triple stride = triple(1, 2);
    const Triple padding{kernel[0] / 2, kernel[1] / 2, kernel[2] / 2};
    expect_alike(
        [&](const Tensors& a) {
          return max_pool3d(a[0].contiguous(at::MemoryFormat::ChannelsLast3d), kernel, stride,
                            {GetParam()});
        },
        [&](const Tensors& a) { return at::max_pool3d(a[0], kernel, stride, padding); },
        {clips(1 + random.below(9), triple(1, 6)).round()}, at::kFloat);
  }
}

TEST_P(VolumeKernels, MaskedBatchNormIsBatchNormOverTheRealRows) {
  const at::Tensor real = integers(0, 3, {40}) > 0;
  expect_alike(
      [&](const Tensors& a) {
        return batch_norm_masked({a[0], a[1], a[2]}, there(real), nullptr).output;
      },
      [&](const Tensors& a) {
        return a[0].index_put({real}, batch_norm_plain({a[0].index({real}), a[1], a[2]}).output);
      },
      {noise({40, 5}, random) + 3, noise({5}, random), noise({5}, random)}, at::kFloat);
}

INSTANTIATE_TEST_SUITE_P(On, VolumeKernels, testing::Values(at::kCPU, at::kCUDA), device_name);

}  // namespace
}  // namespace keel
