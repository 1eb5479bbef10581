#pragma once

#include <any>
#include <cstdint>
#include <initializer_list>

#include "models/ops/conv/convolution.h"

namespace keel {

/// The convolution in a slot of `FixedWeights`. It comes from `make()` at first, and again if one
/// of `sources` has been written to, since a hook may do that in mid-validation.
FixedConvolution& kept_convolution(std::any& slot, std::initializer_list<at::Tensor> sources,
                                   const auto& make) {
  using Kept = std::pair<FixedConvolution, std::int64_t>;
  std::int64_t writes = 0;
  for (const at::Tensor& tensor : sources)
    writes += tensor.defined() && !tensor.is_inference() ? tensor._version() : 0;
  auto* kept = std::any_cast<Kept>(&slot);
  return kept && kept->second == writes ? kept->first : slot.emplace<Kept>(make(), writes).first;
}

}  // namespace keel
