// For comparing a kernel with its plain form, which runs in float64 on the same values.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <torch/csrc/autograd/autograd.h>

#include "models/ops/activation.h"
#include "runtime/device/cuda.h"
#include "runtime/device/trials.h"
#include "runtime/model/layer.h"

namespace keel {

using Tensors = std::vector<at::Tensor>;

inline at::Tensor noise(at::IntArrayRef shape, Random& random, c10::ScalarType dtype = at::kFloat) {
  return at::randn(shape, make_generator(RandomKey(random.bits()))).to(dtype);
}

/// The outputs of `function`, then the gradient of each input under `weights` on the first output.
inline Tensors with_gradients(const std::function<Tensors(const Tensors&)>& function,
                              Tensors inputs, const at::Tensor& weights, bool exact) {
  for (at::Tensor& input : inputs) {
    input = (exact ? input.to(at::kDouble) : input.clone()).requires_grad_();
  }
  Tensors results = function(inputs);
  for (const at::Tensor& gradient : torch::autograd::grad(
           {results[0]}, inputs, {weights.to(results[0].options())}, {}, false, true)) {
    results.push_back(gradient);
  }
  return results;
}

inline void expect_close(const Tensors& actual, const Tensors& exact, c10::ScalarType dtype) {
  double tolerance = dtype == at::kFloat ? 2e-5 : 8e-3;
  if (dtype == at::kDouble) tolerance = 1e-12;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    ASSERT_EQ(actual[i].defined(), exact[i].defined()) << "result " << i;
    if (!exact[i].defined()) continue;
    const auto error = (actual[i].to(at::kCPU, at::kDouble) - exact[i]).norm().item<double>();
    EXPECT_LE(error, tolerance * (exact[i].norm().item<double>() + 1e-2)) << "result " << i;
  }
}

/// Runs `check` with Highway's kernels held to each instruction set that the processor has.
inline void on_each_instruction_set(const std::function<void()>& check) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(hwy::TargetName(target));
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

inline Activation any_activation(Random& random) {
  return static_cast<Activation>(random.below(static_cast<int>(Activation::hardsigmoid) + 1));
}

inline constexpr std::array kTypes{at::kDouble, at::kFloat, at::kBFloat16, at::kHalf};

/// For a kernel that runs on the CPU and, where there is one, on a GPU.
class OnEachDevice : public testing::TestWithParam<c10::DeviceType> {
 protected:
  void SetUp() override {
    if (GetParam() == at::kCUDA && survey_cuda().gpus.empty()) GTEST_SKIP() << "there is no GPU";
  }

  // The CPU takes the place of a kernel that fails its trial, and would pass the test for it.
  void TearDown() override { EXPECT_EQ(take_failed_trials(), std::vector<std::string>()); }

  static at::Tensor there(const at::Tensor& tensor) { return tensor.to(GetParam()); }

  at::Tensor integers(std::int64_t low, std::int64_t high, at::IntArrayRef shape) {
    return at::randint(low, high, shape, make_generator(RandomKey(random.bits())), at::kLong);
  }

  Random random{RandomKey(1)};
};

inline std::string device_name(const testing::TestParamInfo<c10::DeviceType>& entry) {
  return c10::DeviceTypeName(entry.param, true);
}

}  // namespace keel
