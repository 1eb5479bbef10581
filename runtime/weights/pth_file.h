#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/weights/pth.h"
#include "runtime/weights/pth_container.h"

namespace keel {

/// All that `torch.save` wrote to a file, as data. Tensors are read when they are asked for.
/// Failures are InputErrors, which the caller completes with the file's name.
class PthFile {
 public:
  /// `bytes` must outlive the object.
  explicit PthFile(std::string_view bytes);

  const PickleValue& root() const { return container_->root(); }
  /// The dict that holds the model's tensors.
  const PickleValue& state_dict() const;
  /// The model's tensors and classes, under the names that they have in the file.
  Weights weights();

  /// The tensors of a dict, and those of the dicts in it under dotted names.
  TensorMap tensors_in(const PickleValue& dict);
  bool is_tensor(const PickleValue& value) const;
  /// Messages call the tensor `name`.
  at::Tensor tensor(const PickleValue& value, const std::string& name);

 private:
  const at::Tensor& bytes_of(std::string_view storage);

  std::unique_ptr<PthContainer> container_;
  std::map<std::string_view, at::Tensor> storages_;
};

}  // namespace keel
