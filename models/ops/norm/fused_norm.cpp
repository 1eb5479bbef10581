#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/norm/batch_norm.h"
#include "models/ops/norm/chunks.h"
#include "runtime/core/trace.h"

namespace keel {
namespace {

namespace loops = fused_norm_simd;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor channels_last(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.contiguous(at::MemoryFormat::ChannelsLast) : tensor;
}

void* data_or_null(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr() : nullptr;
}

// Over which values a norm takes its statistics.
struct MomentPools {
  // The batch is one segment for BatchNorm. For GroupNorm, each sample is one.
  std::int64_t segments = 1;
  // How many neighbouring channels share their statistics. It is 0 if the statistics are given.
  std::int64_t group_size = 1;
};

void average_within_groups(std::vector<double>& values, std::int64_t group_size) {
  for (auto group = values.begin(); group_size > 1 && group != values.end(); group += group_size) {
    std::fill_n(group, group_size,
                std::accumulate(group, group + group_size, 0.0) / static_cast<double>(group_size));
  }
}

// The values for each channel of each segment that forward computes and backward needs, as one
// tensor.
struct Coefficients {
  explicit Coefficients(at::Tensor storage)
      : tensor(std::move(storage)),
        mean(tensor.data_ptr<float>()),
        inverse_std(mean + tensor.size(1)),
        scale(inverse_std + tensor.size(1)),
        shift(scale + tensor.size(1)) {}

  loops::Affine affine(const void* x, std::int64_t offset, Activation activation) const {
    return {x, scale + offset, shift + offset, activation};
  }

  at::Tensor tensor;  // [4, segments * C]
  float* mean;
  float* inverse_std;
  float* scale;
  float* shift;
};

// Sums are taken about the first pixel, which keeps the variance accurate under a large mean.
std::pair<at::Tensor, at::Tensor> moments_of(const at::Tensor& x, MomentPools pooling) {
  const at::Tensor first =
      x.as_strided({pooling.segments, x.size(1)}, {x.numel() / pooling.segments, 1})
          .to(at::kFloat)
          .contiguous()
          .view(-1);
  const auto* origin = first.const_data_ptr<float>();
  auto [means, variances] = Chunks(x, pooling.segments)
                                .means([&, data = x.const_data_ptr()](
                                           const auto& rows, std::int64_t offset, float* sums) {
                                  loops::add_moments(rows, data, origin + offset, sums);
                                });
  for (std::size_t c = 0; c < means.size(); ++c) {
    variances[c] = std::max(variances[c] - means[c] * means[c], 0.0);
    means[c] += origin[c];
  }
  const std::vector<double> of_channels = means;
  average_within_groups(means, pooling.group_size);
  for (std::size_t c = 0; c < means.size(); ++c)
    variances[c] += std::pow(of_channels[c] - means[c], 2);
  average_within_groups(variances, pooling.group_size);

  std::pair moments{at::empty_like(first), at::empty_like(first)};
  std::ranges::copy(means, moments.first.data_ptr<float>());
  std::ranges::copy(variances, moments.second.data_ptr<float>());
  return moments;
}

Coefficients coefficients_for(const BatchNormArguments& arguments) {
  const std::int64_t channels = arguments.input.size(1);
  const std::int64_t count = arguments.mean.numel();
  Coefficients result(at::empty({4, count}, at::kFloat));
  const auto* weight = arguments.weight.const_data_ptr<float>();
  const auto* bias = arguments.bias.const_data_ptr<float>();
  const auto* variance = arguments.variance.const_data_ptr<float>();
  std::copy_n(arguments.mean.const_data_ptr<float>(), count, result.mean);
  for (std::int64_t first = 0; first < count; first += channels) {
    for (std::int64_t c = 0, i = first; c < channels; ++c, ++i) {
      result.inverse_std[i] = static_cast<float>(1 / std::sqrt(variance[i] + arguments.eps));
      result.scale[i] = weight[c] * result.inverse_std[i];
      result.shift[i] = bias[c] - result.mean[i] * result.scale[i];
    }
  }
  return result;
}

// The results of backward's first pass. With g the gradient behind the activation, the input's
// gradient is g * scale + (x - mean) * slope + offset.
struct NormGradients {
  // `means` holds the means of g and of g * (x - mean).
  NormGradients(std::array<std::vector<double>, 2> means, const Coefficients& coefficients,
                MomentPools pooling, double rows) {
    auto& [offsets, slopes] = means;
    const std::int64_t channels = std::ssize(offsets) / pooling.segments;
    parameters = at::zeros({2, channels}, at::kFloat);
    auto* dweight = parameters.data_ptr<float>();
    float* dbias = dweight + channels;
    for (std::int64_t first = 0; first < std::ssize(offsets); first += channels) {
      for (std::int64_t c = 0, i = first; c < channels; ++c, ++i) {
        const double projection = slopes[i] * coefficients.inverse_std[i];
        dweight[c] += static_cast<float>(projection * rows);
        dbias[c] += static_cast<float>(offsets[i] * rows);
        const double scale = coefficients.scale[i];
        slopes[i] = pooling.group_size > 0 ? -scale * projection * coefficients.inverse_std[i] : 0;
        offsets[i] = pooling.group_size > 0 ? -scale * offsets[i] : 0;
      }
    }
    for (std::vector<double>& values : means) average_within_groups(values, pooling.group_size);
    slope.assign(slopes.begin(), slopes.end());
    offset.assign(offsets.begin(), offsets.end());
  }

  at::Tensor parameters;  // The weight's and bias's gradients.
  std::vector<float> slope;
  std::vector<float> offset;
};

struct FusedNorm : torch::autograd::Function<FusedNorm> {
  // The weight and bias are in `coefficients` already; they are arguments to receive gradients.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& /*weight*/, const at::Tensor& /*bias*/,
                            const std::optional<at::Tensor>& residual,
                            const Coefficients& coefficients, Activation activation,
                            MomentPools pooling) {
    at::Tensor y = at::empty_like(x);
    const bool relu = activation == Activation::relu;
    const void* addend = residual ? residual->const_data_ptr() : nullptr;
    Chunks(x, pooling.segments)
        .for_each([&, in = x.const_data_ptr(), out = y.data_ptr()](const auto& rows,
                                                                   std::int64_t offset) {
          loops::normalize(rows, coefficients.affine(in, offset, activation), addend, out);
        });
    context->save_for_backward({x, residual && relu ? y : at::Tensor(), coefficients.tensor});
    context->saved_data["activation"] = static_cast<std::int64_t>(activation);
    context->saved_data["segments"] = pooling.segments;
    context->saved_data["group_size"] = pooling.group_size;
    context->saved_data["residual"] = residual.has_value();
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const TraceSpan span("batch norm: gradients");
    const variable_list saved = context->get_saved_variables();
    auto& data = context->saved_data;
    const at::Tensor& x = saved[0];
    const at::Tensor& y = saved[1];
    const Coefficients coefficients(saved[2]);
    const auto activation = static_cast<Activation>(data["activation"].toInt());
    const MomentPools pooling{data["segments"].toInt(), data["group_size"].toInt()};
    const Chunks chunks(x, pooling.segments);
    const void* in = x.const_data_ptr();

    // The gradient behind the activation is stored if the residual needs it. The second pass then
    // reads that.
    const at::Tensor dy = channels_last(outputs[0]);
    const at::Tensor gated = y.defined() ? at::empty_like(x) : at::Tensor();
    void* stored = data_or_null(gated);
    const auto add_sums = [&, given = dy.const_data_ptr(), out = data_or_null(y)](
                              const auto& rows, std::int64_t offset, float* sums) {
      loops::add_gradient_sums(rows, coefficients.affine(in, offset, activation),
                               {given, out, coefficients.mean + offset}, {stored}, sums);
    };
    const NormGradients found(chunks.means(add_sums), coefficients, pooling, chunks.rows());

    const at::Tensor& behind = gated.defined() ? gated : dy;
    at::Tensor dx;
    if (context->needs_input_grad(0)) {
      dx = at::empty_like(x);
      chunks.for_each([&, g = behind.const_data_ptr(), out = dx.data_ptr()](const auto& rows,
                                                                            std::int64_t offset) {
        loops::input_gradient(
            rows, coefficients.affine(in, offset, stored ? Activation::none : activation),
            {g, nullptr, coefficients.mean + offset}, &found.slope[offset], &found.offset[offset],
            out);
      });
    }
    return {dx,
            found.parameters[0],
            found.parameters[1],
            data["residual"].toBool() ? behind : at::Tensor(),
            {},
            {},
            {}};
  }
};

// `arguments` have the statistics, and a channels-last input.
at::Tensor normalize_fused(const BatchNormArguments& arguments, MomentPools pooling) {
  std::optional<at::Tensor> residual;
  if (arguments.residual.defined()) residual = channels_last(arguments.residual);
  const bool fuses = arguments.has_relu() || (has_simd_form(arguments.activation) && !residual);
  const at::Tensor y = FusedNorm::apply(arguments.input, arguments.weight, arguments.bias, residual,
                                        coefficients_for(arguments),
                                        fuses ? arguments.activation : Activation::none, pooling);
  return fuses ? y : activate(y, arguments.activation);
}

}  // namespace

BatchNormResult batch_norm_fused(const BatchNormArguments& arguments) {
  const TraceSpan span("batch norm");
  BatchNormArguments own = arguments;
  own.input = channels_last(own.input);
  if (own.mean.defined()) return {normalize_fused(own, {.group_size = 0})};
  std::tie(own.mean, own.variance) = moments_of(own.input.detach(), {});
  const double count = Chunks(own.input, 1).rows();
  return {normalize_fused(own, {}), own.mean, own.variance * (count / (count - 1))};
}

at::Tensor group_norm_fused(const BatchNormArguments& arguments, std::int64_t groups) {
  const TraceSpan span("group norm");
  BatchNormArguments own = arguments;
  own.input = channels_last(own.input);
  const MomentPools pooling{own.input.size(0), own.input.size(1) / groups};
  std::tie(own.mean, own.variance) = moments_of(own.input.detach(), pooling);
  return normalize_fused(own, pooling);
}

}  // namespace keel
