#include "models/ops/norm/batch_norm_operators.h"

#include <ATen/ATen.h>

#include "models/ops/norm/batch_norm_kernel.h"
#include "models/ops/operator.h"

namespace keel::batch_norm_operators {
namespace {

using OptionalMap = const std::optional<at::Tensor>&;

constexpr auto kLayout = at::MemoryFormat::ChannelsLast;
constexpr std::array<std::int64_t, 3> kOverPixels{0, 2, 3};

// A layer's weight, bias, mean and variance.
struct Affine {
  at::TensorList rows;
  double eps;

  at::Tensor row(std::size_t i) const { return rows[i].view({-1, 1, 1}); }
  at::Tensor standardize(const at::Tensor& x) const {
    return (x.to(at::kFloat) - row(2)) * inverse_std();
  }
  at::Tensor inverse_std() const { return (row(3) + eps).rsqrt(); }
  at::Tensor apply(const at::Tensor& x) const { return standardize(x) * row(0) + row(1); }
};

std::optional<at::Tensor> if_defined(const at::Tensor& map) {
  return map.defined() ? std::optional(map) : std::nullopt;
}

void* address_of(const at::Tensor& tensor) {
  return tensor.defined() && tensor.numel() > 0 ? tensor.data_ptr() : nullptr;
}

at::Tensor scratch_for(const at::Tensor& x) {
  return x.new_empty({kernels::kMostPartialSums, x.size(1), 2}, at::kFloat);
}

kernels::BatchNorm describe(const at::Tensor& x, const Affine& affine, bool relu,
                            const at::Tensor& scratch) {
  const auto row = [&](std::size_t i) {
    return affine.rows.empty() ? nullptr : affine.rows[i].const_data_ptr<float>();
  };
  return {x.device(),
          x.scalar_type(),
          x.numel() / x.size(1),
          x.size(1),
          x.const_data_ptr(),
          row(0),
          row(1),
          row(2),
          row(3),
          static_cast<float>(affine.eps),
          relu,
          static_cast<float*>(address_of(scratch))};
}

at::Tensor run_moments(const at::Tensor& x) {
  if (!x.is_cuda()) {
    const auto [variance, mean] = at::var_mean(x.to(at::kFloat), kOverPixels, /*unbiased=*/false);
    const double count = static_cast<double>(x.numel()) / static_cast<double>(x.size(1));
    return at::stack({mean, variance, variance * (count / (count - 1))});
  }
  at::Tensor result = x.new_empty({3, x.size(1)}, at::kFloat);
  kernels::batch_moments(describe(x, {}, false, scratch_for(x)), result.data_ptr<float>());
  return result;
}

at::Tensor run_normalizing(const at::Tensor& x, at::TensorList rows, double eps,
                           OptionalMap residual, bool relu) {
  const Affine affine{rows, eps};
  at::Tensor y = at::empty_like(x, kLayout);
  if (!x.is_cuda()) {
    const at::Tensor sum = residual ? affine.apply(x) + *residual : affine.apply(x);
    return y.copy_(relu ? sum.relu() : sum);
  }
  kernels::normalize(describe(x, affine, relu, {}), residual ? residual->const_data_ptr() : nullptr,
                     y.data_ptr());
  return y;
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> run_gradients(const at::Tensor& x,
                                                             at::TensorList rows, double eps,
                                                             bool relu, const at::Tensor& dy,
                                                             OptionalMap y, bool from_batch,
                                                             bool wants_input) {
  const Affine affine{rows, eps};
  const auto map_if = [&](bool wanted) {
    return wanted ? at::empty_like(x, kLayout) : x.new_empty({0});
  };
  const at::Tensor dx = map_if(wants_input);
  const at::Tensor dresidual = map_if(y.has_value());
  if (x.is_cuda()) {
    const at::Tensor dparameters = rows[0].new_empty({2, x.size(1)});
    kernels::batch_norm_backward(
        describe(x, affine, relu, scratch_for(x)),
        {dy.const_data_ptr(), from_batch, y ? y->const_data_ptr() : nullptr, address_of(dresidual),
         address_of(dx), dparameters.data_ptr<float>()});
    return {dx, dresidual, dparameters};
  }
  at::Tensor gated = dy.to(at::kFloat);
  if (relu) gated = gated.masked_fill((y ? *y : affine.apply(x)).le(0), 0);
  if (y) dresidual.copy_(gated);
  const at::Tensor standard = affine.standardize(x);
  const at::Tensor dparameters =
      at::stack({(gated * standard).sum(kOverPixels), gated.sum(kOverPixels)});
  if (from_batch) {
    gated = gated - gated.mean(kOverPixels, true) -
            standard * (gated * standard).mean(kOverPixels, true);
  }
  if (wants_input) dx.copy_(gated * affine.row(0) * affine.inverse_std());
  return {dx, dresidual, dparameters};
}

const auto& moments_operator() {
  static const Operator run("batch_norm_moments", run_moments);
  return run;
}

const auto& normalizing_operator() {
  static const Operator run("batch_norm", run_normalizing);
  return run;
}

const auto& gradients_operator() {
  static const Operator run("batch_norm_gradients", run_gradients);
  return run;
}

std::array<at::Tensor, 4> rows_of(const BatchNormArguments& arguments) {
  return {arguments.weight, arguments.bias, arguments.mean, arguments.variance};
}

}  // namespace

at::Tensor moments(const at::Tensor& x) { return moments_operator()(x); }

at::Tensor normalize(const BatchNormArguments& arguments) {
  return normalizing_operator()(arguments.input, rows_of(arguments), arguments.eps,
                                if_defined(arguments.residual), arguments.has_relu());
}

Gradients gradients(const BatchNormArguments& arguments, const at::Tensor& output_gradient,
                    const at::Tensor& output, bool from_batch, bool wants_input) {
  const auto [input, residual, parameters] =
      gradients_operator()(arguments.input, rows_of(arguments), arguments.eps, arguments.has_relu(),
                           output_gradient, if_defined(output), from_batch, wants_input);
  return {input, residual, parameters};
}

bool have_failed_a_trial() {
  return moments_operator().has_failed_its_trial() ||
         normalizing_operator().has_failed_its_trial() ||
         gradients_operator().has_failed_its_trial();
}

}  // namespace keel::batch_norm_operators
