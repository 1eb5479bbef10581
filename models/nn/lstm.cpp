#include "models/nn/lstm.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/fill.h"

namespace keel {
namespace {

// cuDNN would advise at every call that the weights be kept in one block. Joining them costs
// little.
struct NoWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

BidirectionalLstm::BidirectionalLstm(std::int64_t in_features, std::int64_t hidden)
    : hidden_(hidden) {
  for (const std::string direction : {"_l0", "_l0_reverse"}) {
    const auto add_weight = [&](const std::string& name, at::IntArrayRef shape) {
      weights_.push_back(register_parameter(name + direction, at::empty(shape)));
    };
    add_weight("weight_ih", {4 * hidden, in_features});
    add_weight("weight_hh", {4 * hidden, hidden});
    add_weight("bias_ih", {4 * hidden});
    add_weight("bias_hh", {4 * hidden});
  }
}

void BidirectionalLstm::reset(RandomKey key) {
  const double bound = 1 / std::sqrt(hidden_);
  for (std::int64_t i = 0; const at::Tensor& weight : weights_) {
    fill_uniform(weight, -bound, bound, key.fold(i++));
  }
}

at::Tensor BidirectionalLstm::forward(const at::Tensor& input,
                                      const ForwardContext& context) const {
  // Autocast treats an LSTM differently on each device, and may choose fp16 in a run in bf16.
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  NoWarnings silence;
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);

  const c10::ScalarType dtype = context.compute.dtype;
  std::vector<at::Tensor> weights = weights_;
  for (at::Tensor& weight : weights) weight = weight.to(dtype);
  const at::Tensor start = input.new_zeros({2, input.size(1), hidden_}, dtype);
  const auto outputs = at::lstm(input.to(dtype).contiguous(), {start, start}, weights,
                                /*has_biases=*/true, /*num_layers=*/1, /*dropout=*/0, is_training(),
                                /*bidirectional=*/true, /*batch_first=*/false);
  return context.output(*this, std::get<0>(outputs).to(input.dtype()));
}

}  // namespace keel
