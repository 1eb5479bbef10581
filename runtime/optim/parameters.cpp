#include "runtime/optim/parameters.h"

#include <unordered_set>

#include "runtime/core/timeline.h"

namespace keel {
namespace {

constexpr std::int64_t kAlignment = 16;
// Norms are taken by rows, which runs in parallel and keeps float32 sums short.
constexpr std::int64_t kRowLength = 4096;

std::int64_t padded_size(const Parameter& parameter) {
  return divide_up(parameter.value.numel(), kAlignment) * kAlignment;
}

bool is_norm(const torch::nn::Module& module) {
  if (dynamic_cast<const Layer*>(&module)) return dynamic_cast<const Norm*>(&module) != nullptr;
  const std::string_view type = module.name();
  return type.substr(type.rfind(':') + 1).find("Norm") != std::string_view::npos;
}

void collect(const torch::nn::Module& module, const std::string& prefix,
             std::vector<Parameter>& list) {
  const auto own = module.named_parameters(/*recurse=*/false);
  const at::Tensor* weight = own.find("weight");
  const bool depthwise = weight && weight->dim() == 4 && weight->size(1) == 1;
  const bool norm = is_norm(module);
  for (const auto& item : own) {
    list.push_back({prefix + item.key(), item.value(), norm, depthwise});
  }
  for (const auto& child : module.named_children()) {
    collect(*child.value(), prefix + child.key() + ".", list);
  }
}

}  // namespace

Parameters::Parameters(const Layer& model, const Compute& compute) {
  std::vector<Parameter> all;
  collect(model, "", all);
  for (std::unordered_set<const c10::TensorImpl*> seen; Parameter& parameter : all) {
    if (!seen.insert(parameter.value.unsafeGetTensorImpl()).second) continue;
    (parameter.value.requires_grad() ? list_ : frozen_).push_back(std::move(parameter));
  }
  std::int64_t size = 0;
  for (const Parameter& parameter : list_) size += padded_size(parameter);
  gradients_ = at::zeros({divide_up(size, kRowLength), kRowLength},
                         at::device(compute.device).dtype(compute.weight_dtype()));
  std::int64_t offset = 0;
  for (const Parameter& parameter : list_) {
    const at::Tensor& value = parameter.value;
    value.mutable_grad() = gradients_.as_strided(value.sizes(), value.strides(), offset);
    offset += padded_size(parameter);
  }
}

void Parameters::require_unchanged() const {
  for (const bool learns : {true, false}) {
    for (const Parameter& parameter : learns ? list_ : frozen_) {
      if (parameter.value.requires_grad() == learns) continue;
      throw InputError(
          "{} has been {} during the run, and the optimizer's parameters are fixed at its start\n"
          "Train each stage as a run of its own, with load_from.",
          parameter.name, learns ? "frozen" : "unfrozen");
    }
  }
}

at::Tensor Parameters::gradient_norm(double p) const {
  const at::Tensor rows = at::linalg_vector_norm(gradients_, p, 1);
  return at::linalg_vector_norm(rows.to(at::kDouble), p);
}

}  // namespace keel
