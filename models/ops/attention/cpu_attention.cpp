#include "models/ops/attention/cpu_attention.h"

#include <limits>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/attention/attention_simd.h"
#include "models/ops/shares.h"
#include "runtime/core/trace.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor with_windows(const at::Tensor& heads) {
  return heads.dim() == 4 ? heads.unsqueeze(1) : heads;
}

// A job is one head of one window, for some of the batch. If that leaves threads idle, it has only
// some of the queries. All tensors here are [N, windows, heads, rows, columns].
class AttentionJobs {
 public:
  explicit AttentionJobs(const AttentionArguments& arguments)
      : queries_(with_windows(arguments.queries)),
        keys_(with_windows(arguments.keys)),
        values_(with_windows(arguments.values)),
        sizes_{queries_.size(3), keys_.size(3), keys_.size(4), values_.size(4)},
        heads_(queries_.size(1) * queries_.size(2)),
        slices_(parts_for_threads(heads_, queries_.size(0))),
        parts_(parts_for_threads(heads_ * slices_, sizes_.queries / kLeastQueries)) {
    TORCH_CHECK(keys_.sizes().slice(0, 3) == queries_.sizes().slice(0, 3) &&
                    queries_.size(4) == sizes_.depth &&
                    values_.sizes().slice(0, 4) == keys_.sizes().slice(0, 4),
                "queries of ", queries_.sizes(), " do not go with keys of ", keys_.sizes(),
                " and values of ", values_.sizes());
    if (!arguments.bias.defined()) return;
    const bool lacks_windows = arguments.queries.dim() == 4 && arguments.bias.dim() == 4;
    bias_ = (lacks_windows ? arguments.bias.unsqueeze(1) : arguments.bias)
                .expand({queries_.size(0), queries_.size(1), queries_.size(2), sizes_.queries,
                         sizes_.keys});
  }

  void forward(const at::Tensor& result) const {
    const at::Tensor output = with_windows(result);
    for_each([&](const Place& place, float* scratch) {
      attention_simd::forward(place.sizes, operands(place, output), scratch);
    });
  }

  // Fills the first three of `gradients`. Returns the bias's, summed over N, if it is wanted.
  at::Tensor backward(const at::Tensor& d_result, const AttentionArguments& gradients,
                      bool wants_bias) const {
    const at::Tensor d_output = with_windows(d_result);
    const at::Tensor d_queries = with_windows(gradients.queries);
    const std::vector<at::Tensor> d_keys = one_for_each_part(gradients.keys);
    const std::vector<at::Tensor> d_values = one_for_each_part(gradients.values);
    at::Tensor d_bias;
    if (wants_bias) {
      d_bias = at::zeros({slices_, bias_.size(1), bias_.size(2), sizes_.queries, sizes_.keys},
                         at::kFloat);
    }
    for_each([&](const Place& place, float* scratch) {
      Place of_slice = place;
      of_slice.sequence = place.slice;
      attention_simd::backward(
          place.sizes, operands(place, {}),
          {place.by_query(d_queries), place.in(d_keys[place.part]), place.in(d_values[place.part]),
           of_slice.by_query(d_bias), place.by_query(d_output)},
          scratch);
    });
    for (std::int64_t part = 1; part < parts_; ++part) {
      d_keys.front().add_(d_keys[part]);
      d_values.front().add_(d_values[part]);
    }
    return wants_bias ? d_bias.sum(0) : d_bias;
  }

 private:
  static constexpr std::int64_t kLeastQueries = 64;

  struct Place {
    std::int64_t sequence;
    std::int64_t window;
    std::int64_t head;
    std::int64_t slice;
    std::int64_t part;
    std::int64_t first_query;
    attention_simd::Sizes sizes;

    attention_simd::Matrix in(const at::Tensor& all, std::int64_t row = 0) const {
      if (!all.defined()) return {};
      const at::IntArrayRef steps = all.strides();
      const std::int64_t offset =
          sequence * steps[0] + window * steps[1] + head * steps[2] + row * steps[3];
      return {static_cast<std::byte*>(all.data_ptr()) + offset * all.element_size(), steps[3],
              all.scalar_type() == at::kBFloat16};
    }
    attention_simd::Matrix by_query(const at::Tensor& all) const { return in(all, first_query); }
  };

  attention_simd::Head operands(const Place& place, const at::Tensor& output) const {
    return {place.by_query(queries_), place.in(keys_), place.in(values_), place.by_query(bias_),
            place.by_query(output)};
  }

  std::vector<at::Tensor> one_for_each_part(const at::Tensor& gradient) const {
    std::vector<at::Tensor> all{with_windows(gradient)};
    while (std::ssize(all) < parts_) all.push_back(at::empty(all.front().sizes(), at::kFloat));
    return all;
  }

  void for_each(const auto& visit) const {
    const std::int64_t count = queries_.size(0);
    at::parallel_for(0, slices_ * parts_ * heads_, 1, [&](std::int64_t begin, std::int64_t end) {
      // Zeros, since stray denormals in a sheet's margins would slow the products.
      const at::Tensor scratch = at::zeros({attention_simd::scratch_size(sizes_)}, at::kFloat);
      for (std::int64_t job = begin; job < end; ++job) {
        const auto [window, head] = std::div(job % heads_, queries_.size(2));
        const auto [slice, part] = std::div(job / heads_, parts_);
        Place place{slice, window, head, slice, part, sizes_.queries * part / parts_, sizes_};
        place.sizes.queries = sizes_.queries * (part + 1) / parts_ - place.first_query;
        for (; place.sequence < count; place.sequence += slices_)
          visit(place, scratch.data_ptr<float>());
      }
    });
  }

  at::Tensor queries_;
  at::Tensor keys_;
  at::Tensor values_;
  at::Tensor bias_;
  attention_simd::Sizes sizes_;
  std::int64_t heads_;  // In all the windows of a sequence.
  std::int64_t slices_;
  std::int64_t parts_;
};

// The type in which the kernel reads and writes a tensor.
c10::ScalarType type_for(const at::Tensor& tensor) {
  return tensor.scalar_type() == at::kBFloat16 ? at::kBFloat16 : at::kFloat;
}

at::Tensor in_adjacent_values(const at::Tensor& rows) {
  const at::Tensor values = rows.to(type_for(rows));
  return values.stride(-1) == 1 ? values : values.contiguous();
}

// [..., heads, tokens, depth], with the heads of a token side by side in memory.
at::Tensor empty_heads(const at::Tensor& like, std::int64_t depth) {
  std::vector<std::int64_t> shape = like.transpose(-3, -2).sizes().vec();
  shape.back() = depth;
  return at::empty(shape, type_for(like)).transpose(-3, -2);
}

// Its inputs are the queries, keys and values, or else the projections that hold all three.
struct CpuAttention : torch::autograd::Function<CpuAttention> {
  static AttentionArguments open(const variable_list& inputs, std::int64_t heads) {
    const at::Tensor bias =
        inputs[3].defined() ? in_adjacent_values(inputs[3].to(at::kFloat)) : inputs[3];
    if (!inputs[1].defined()) return split_heads(in_adjacent_values(inputs[0]), heads, bias);
    return {in_adjacent_values(inputs[0]), in_adjacent_values(inputs[1]),
            in_adjacent_values(inputs[2]), bias};
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& first,
                            const std::optional<at::Tensor>& keys,
                            const std::optional<at::Tensor>& values,
                            const std::optional<at::Tensor>& bias, std::int64_t heads) {
    const TraceSpan span("attention");
    const at::Tensor none;
    const variable_list inputs{first, keys.value_or(none), values.value_or(none),
                               bias.value_or(none)};
    context->save_for_backward(inputs);
    context->saved_data["heads"] = heads;
    const AttentionArguments arguments = open(inputs, heads);
    const at::Tensor output = empty_heads(arguments.queries, arguments.values.size(-1));
    AttentionJobs(arguments).forward(output);
    return output.to(first.scalar_type());
  }

  // Autograd converts each gradient to its input's type, and sums the bias's down to its shape.
  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const TraceSpan span("attention: gradients");
    const variable_list inputs = context->get_saved_variables();
    const std::int64_t heads = context->saved_data["heads"].toInt();
    variable_list gradients(5);
    for (std::size_t i = 0; i < 3 && inputs[i].defined(); ++i) {
      gradients[i] = inputs[1].defined() ? empty_heads(inputs[i], inputs[i].size(-1))
                                         : at::empty(inputs[i].sizes(), type_for(inputs[i]));
    }
    gradients[3] = AttentionJobs(open(inputs, heads))
                       .backward(in_adjacent_values(outputs[0]), open(gradients, heads),
                                 inputs[3].defined() && inputs[3].requires_grad());
    return gradients;
  }
};

std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

}  // namespace

at::Tensor attention_on_cpu(const AttentionArguments& arguments) {
  const auto& [queries, keys, values, given_bias, visible] = arguments;
  at::Tensor bias = given_bias;
  if (visible.defined()) {
    std::vector<std::int64_t> shape = visible.sizes().vec();
    shape.back() = keys.size(-2);
    bias = at::zeros(shape, at::kFloat)
               .masked_fill_(~visible, -std::numeric_limits<double>::infinity());
  }
  return CpuAttention::apply(queries, if_defined(keys), if_defined(values), if_defined(bias), 0);
}

at::Tensor self_attention_on_cpu(const at::Tensor& projections, std::int64_t heads,
                                 const at::Tensor& bias) {
  return CpuAttention::apply(projections, if_defined({}), if_defined({}), if_defined(bias), heads);
}

}  // namespace keel
