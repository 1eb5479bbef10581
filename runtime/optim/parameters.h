#pragma once

#include <string>
#include <vector>

#include "runtime/model/layer.h"

namespace keel {

struct Parameter {
  std::string name;
  at::Tensor value;
  /// What kind of layer it belongs to, for `paramwise_cfg`.
  bool in_norm = false;
  bool in_depthwise_conv = false;
};

/// A model's trainable parameters. Their gradients are views of one flat tensor, so that zeroing,
/// reducing, checking and clipping them is one operation each.
///
/// A parameter that a step does not use has a gradient of zero, on every rank alike. One that
/// several layers share is listed once, under its first name.
class Parameters {
 public:
  Parameters(const Layer& model, const Compute& compute);

  const std::vector<Parameter>& list() const { return list_; }
  /// Throws InputError if a parameter has been frozen or unfrozen since the list was made.
  void require_unchanged() const;
  const at::Tensor& gradients() const { return gradients_; }
  /// The p-norm of all gradients, in float64 on their device; not finite if any gradient is not.
  at::Tensor gradient_norm(double p = 2) const;

 private:
  std::vector<Parameter> list_;
  std::vector<Parameter> frozen_;
  at::Tensor gradients_;
};

}  // namespace keel
