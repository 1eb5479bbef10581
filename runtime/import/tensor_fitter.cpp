#include "runtime/import/tensor_fitter.h"

#include <ATen/ATen.h>

#include "runtime/weights/old_names.h"
#include "runtime/weights/weights.h"

namespace keel {

// Nothing is resized, since an optimizer's state cannot be interpolated as a weight can.
TensorFitter::TensorFitter(const PythonCheckpoint& file, const Model& model, const DataInfo& data,
                           Log& log)
    : file_(file),
      live_(model.weights()),
      fitting_{fitting_of(model, data).outputs},
      weights_(load({}, log)) {}

TensorMap TensorFitter::fit(const TensorMap& replacements) const {
  Log silent;
  return load(replacements, silent);
}

// Each of the file's tensors is filled with its own number, which shows where it ends up.
std::map<std::string, std::size_t> TensorFitter::sources() const {
  TensorMap numbered;
  for (std::size_t i = 0; i < file_.order.size(); ++i) {
    for (const std::string& name : file_.order[i]) {
      const at::Tensor& tensor = file_.weights.tensors.at(name);
      if (!tensor.is_floating_point()) continue;
      numbered[name] = at::scalar_tensor(i + 1, at::kFloat).expand(tensor.sizes());
    }
  }
  std::map<std::string, std::size_t> places;
  for (const auto& [name, tensor] : fit(numbered)) {
    if (!tensor.is_floating_point() || tensor.numel() == 0) continue;
    const auto number = tensor.max().item<double>();
    if (number < 1 || number > static_cast<double>(file_.order.size())) continue;
    const auto whole = static_cast<std::int64_t>(number);
    if (tensor.eq(whole).all().item<bool>()) places[name] = whole - 1;
  }
  return places;
}

TensorMap TensorFitter::load(const TensorMap& replacements, Log& log) const {
  Weights weights = file_.weights;
  for (const auto& [name, tensor] : replacements) weights.tensors[name] = tensor;
  weights.tensors = with_current_names(std::move(weights.tensors));
  load_weights(live_, weights, {.path = file_.path, .where = "cannot resume"},
               {Match::all, log, fitting_});
  TensorMap loaded;
  for (const auto& [name, tensor] : live_) {
    loaded[name] = tensor.detach().to(at::kCPU, tensor.scalar_type(), false, /*copy=*/true);
  }
  return loaded;
}

}  // namespace keel
