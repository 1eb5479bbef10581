#include "runtime/core/state.h"

#include <ATen/core/grad_mode.h>

namespace keel {

void restore_tensors(const TensorMap& live, const TensorMap& saved) {
  const at::NoGradGuard no_grad;
  for (const auto& [name, tensor] : live) {
    const auto source = saved.find(name);
    if (source == saved.end()) throw InputError("it has no tensor '{}'", name);
    if (source->second.sizes() != tensor.sizes()) {
      throw InputError("its '{}' has the shape {}, and this run needs {}", name,
                       source->second.sizes(), tensor.sizes());
    }
    // Laid out on the host: a copy that reorders would need a second tensor on the device.
    tensor.copy_(tensor.is_cpu() ? source->second
                                 : at::empty_like(tensor, at::kCPU).copy_(source->second));
  }
}

}  // namespace keel
