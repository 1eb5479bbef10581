#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/norm/batch_norm.h"
#include "models/ops/norm/fused_norm_simd.h"
#include "runtime/core/timeline.h"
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

// A channels-last tensor as a matrix with a row for each pixel, cut into chunks by its shape alone.
class Chunks {
 public:
  explicit Chunks(const at::Tensor& x)
      : channels_(x.size(1)),
        rows_(x.numel() / channels_),
        rows_per_chunk_(std::max<std::int64_t>(32, 65536 / channels_)),
        count_(divide_up(rows_, rows_per_chunk_)),
        bf16_(x.scalar_type() == at::kBFloat16) {}

  std::int64_t channels() const { return channels_; }
  double rows() const { return static_cast<double>(rows_); }

  // The first pass: two means for each channel, summed in float32 only within a chunk.
  std::vector<double> means(const auto& add_sums) const {
    const at::Tensor partial = at::empty({count_, 2 * channels_}, at::kFloat);
    auto* sums = partial.data_ptr<float>();
    at::parallel_for(0, count_, 1, [&](std::int64_t begin, std::int64_t end) {
      std::fill(sums + begin * 2 * channels_, sums + end * 2 * channels_, 0.0F);
      for (std::int64_t i = begin; i < end; ++i) add_sums(chunk(i), sums + i * 2 * channels_);
    });
    std::vector<double> total(2 * channels_);
    for (std::int64_t i = 0; i < count_; ++i) {
      for (double& value : total) value += *sums++;
    }
    for (double& value : total) value /= rows();
    return total;
  }

  // The second pass runs backwards, to start on what the first left in the cache.
  void for_each(const auto& visit) const {
    at::parallel_for(0, count_, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = end - 1; i >= begin; --i) visit(chunk(i));
    });
  }

 private:
  loops::Rows chunk(std::int64_t i) const {
    return {i * rows_per_chunk_, std::min((i + 1) * rows_per_chunk_, rows_), channels_, bf16_};
  }

  std::int64_t channels_;
  std::int64_t rows_;
  std::int64_t rows_per_chunk_;
  std::int64_t count_;
  bool bf16_;
};

// The values for each channel that forward computes and backward needs, as one tensor.
struct Coefficients {
  explicit Coefficients(at::Tensor storage)
      : tensor(std::move(storage)),
        mean(tensor.data_ptr<float>()),
        inverse_std(mean + tensor.size(1)),
        scale(inverse_std + tensor.size(1)),
        shift(scale + tensor.size(1)) {}

  at::Tensor tensor;  // [4, C]
  float* mean;
  float* inverse_std;
  float* scale;
  float* shift;
};

// Sums are taken about the first pixel, which keeps the variance accurate under a large mean.
std::pair<at::Tensor, at::Tensor> batch_moments(const at::Tensor& x) {
  const Chunks chunks(x);
  const at::Tensor first = x.as_strided({chunks.channels()}, {1}).to(at::kFloat);
  const auto* origin = first.const_data_ptr<float>();
  const auto means = chunks.means([&, data = x.const_data_ptr()](const auto& rows, float* sums) {
    loops::add_moments(rows, data, origin, sums);
  });
  std::pair moments{at::empty_like(first), at::empty_like(first)};
  auto* mean = moments.first.data_ptr<float>();
  auto* variance = moments.second.data_ptr<float>();
  for (std::int64_t c = 0; c < chunks.channels(); ++c) {
    mean[c] = static_cast<float>(origin[c] + means[c]);
    variance[c] =
        static_cast<float>(std::max(means[chunks.channels() + c] - means[c] * means[c], 0.0));
  }
  return moments;
}

Coefficients coefficients_for(const BatchNormArguments& arguments) {
  const std::int64_t channels = arguments.input.size(1);
  Coefficients result(at::empty({4, channels}, at::kFloat));
  const auto* weight = arguments.weight.const_data_ptr<float>();
  const auto* bias = arguments.bias.const_data_ptr<float>();
  const auto* variance = arguments.variance.const_data_ptr<float>();
  std::copy_n(arguments.mean.const_data_ptr<float>(), channels, result.mean);
  for (std::int64_t c = 0; c < channels; ++c) {
    result.inverse_std[c] = static_cast<float>(1 / std::sqrt(variance[c] + arguments.eps));
    result.scale[c] = weight[c] * result.inverse_std[c];
    result.shift[c] = bias[c] - result.mean[c] * result.scale[c];
  }
  return result;
}

struct FusedBatchNorm : torch::autograd::Function<FusedBatchNorm> {
  // The weight and bias are in `coefficients` already; they are arguments to receive gradients.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& /*weight*/, const at::Tensor& /*bias*/,
                            const std::optional<at::Tensor>& residual,
                            const Coefficients& coefficients, bool relu, bool from_batch) {
    at::Tensor y = at::empty_like(x);
    const loops::Affine affine{x.const_data_ptr(), coefficients.scale, coefficients.shift, relu};
    const void* addend = residual ? residual->const_data_ptr() : nullptr;
    Chunks(x).for_each(
        [&, out = y.data_ptr()](const auto& rows) { loops::normalize(rows, affine, addend, out); });
    context->save_for_backward({x, residual && relu ? y : at::Tensor(), coefficients.tensor});
    context->saved_data["relu"] = relu;
    context->saved_data["from_batch"] = from_batch;
    context->saved_data["residual"] = residual.has_value();
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const TraceSpan span("batch norm: gradients");
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& y = saved[1];
    const Coefficients coefficients(saved[2]);
    const Chunks chunks(x);
    const std::int64_t channels = chunks.channels();
    loops::Affine affine{x.const_data_ptr(), coefficients.scale, coefficients.shift,
                         context->saved_data["relu"].toBool()};

    // The residual's gradient has to be stored anyway, and then the second pass reads that.
    const at::Tensor dy = channels_last(outputs[0]);
    const at::Tensor gated = y.defined() ? at::empty_like(x) : at::Tensor();
    loops::Gradient gradient{dy.const_data_ptr(), data_or_null(y), coefficients.mean};
    const auto means = chunks.means([&, out = data_or_null(gated)](const auto& rows, float* sums) {
      loops::add_gradient_sums(rows, affine, gradient, out, sums);
    });
    if (gated.defined()) {
      gradient.dy = gated.const_data_ptr();
      affine.relu = false;
    }

    const at::Tensor results = at::empty({4, channels}, at::kFloat);
    auto* dweight = results.data_ptr<float>();
    float* dbias = dweight + channels;
    float* slope = dbias + channels;
    float* offset = slope + channels;
    const bool from_batch = context->saved_data["from_batch"].toBool();
    for (std::int64_t c = 0; c < channels; ++c) {
      const double projection = means[channels + c] * coefficients.inverse_std[c];
      dweight[c] = static_cast<float>(projection * chunks.rows());
      dbias[c] = static_cast<float>(means[c] * chunks.rows());
      const double scale = coefficients.scale[c];
      slope[c] =
          from_batch ? static_cast<float>(-scale * projection * coefficients.inverse_std[c]) : 0;
      offset[c] = from_batch ? static_cast<float>(-scale * means[c]) : 0;
    }

    at::Tensor dx;
    if (context->needs_input_grad(0)) {
      dx = at::empty_like(x);
      chunks.for_each([&, out = dx.data_ptr()](const auto& rows) {
        loops::input_gradient(rows, affine, gradient, slope, offset, out);
      });
    }
    at::Tensor dresidual;
    if (context->saved_data["residual"].toBool()) dresidual = gated.defined() ? gated : dy;
    return {dx, results[0], results[1], dresidual, {}, {}, {}};
  }
};

}  // namespace

BatchNormResult batch_norm_fused(const BatchNormArguments& arguments) {
  const TraceSpan span("batch norm");
  BatchNormArguments own = arguments;
  own.input = channels_last(own.input);
  std::optional<at::Tensor> residual;
  if (own.residual.defined()) residual = channels_last(own.residual);

  BatchNormResult result;
  const bool from_batch = !own.mean.defined();
  if (from_batch) {
    std::tie(own.mean, own.variance) = batch_moments(own.input.detach());
    const double count = Chunks(own.input).rows();
    result = {{}, own.mean, own.variance * (count / (count - 1))};
  }
  result.output = FusedBatchNorm::apply(own.input, own.weight, own.bias, residual,
                                        coefficients_for(own), own.relu, from_batch);
  return result;
}

}  // namespace keel
