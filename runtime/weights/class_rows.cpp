#include "runtime/weights/class_rows.h"

#include <algorithm>
#include <numeric>

#include <ATen/ATen.h>

namespace keel {

at::Tensor ClassRows::merge(const at::Tensor& own, const at::Tensor& stored,
                            const std::vector<std::int64_t>& places,
                            std::int64_t stored_count) const {
  std::vector<std::int64_t> class_places = places;
  for (std::int64_t i = 0; i < background; ++i) class_places.push_back(stored_count + i);

  // For each of the own rows, the stored row that it takes, or a negative number.
  at::Tensor sources = at::zeros({1}, at::kLong);
  std::int64_t stored_rows = 1;
  for (const std::int64_t size : axes) {
    const std::int64_t stored_size = size == kClasses ? stored_count + background : size;
    const at::Tensor along = size == kClasses ? at::tensor(class_places) : at::arange(size);
    const at::Tensor outer = sources.unsqueeze(1);
    sources = (outer * stored_size + along).masked_fill_(outer.lt(0) | along.lt(0), -1).flatten();
    stored_rows *= stored_size;
  }
  if (stored.dim() != own.dim() || stored.size(0) != stored_rows ||
      own.size(0) != sources.size(0) || stored.sizes().slice(1) != own.sizes().slice(1)) {
    return {};
  }
  const at::Tensor taken = sources.ge(0).nonzero().flatten();
  return own.detach().cpu().contiguous().index_copy(
      0, taken, stored.index_select(0, sources.index_select(0, taken)).to(own.scalar_type()));
}

const ClassRows* ClassOutputs::rows_of(const at::Tensor& tensor) const {
  const auto found =
      std::ranges::find_if(tensors, [&](const auto& entry) { return entry.first.is_same(tensor); });
  return found == tensors.end() ? nullptr : &found->second;
}

}  // namespace keel
