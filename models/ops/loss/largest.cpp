#include "models/ops/loss/largest.h"

#include <algorithm>
#include <functional>

#include <ATen/ATen.h>
#include <ATen/Dispatch.h>

#include "models/ops/operator.h"

namespace keel {
namespace {

// The value that would be at `place`, from the largest down. A GPU sorts quickly, and a CPU does
// not.
at::Tensor run_select(const at::Tensor& values, const at::Tensor& place) {
  if (!values.is_cpu()) return std::get<0>(values.sort(0, true)).index_select(0, place);
  const at::Tensor copy = values.clone();
  const auto index = place.item<std::int64_t>();
  AT_DISPATCH_FLOATING_TYPES(copy.scalar_type(), "select", [&] {
    auto* first = copy.data_ptr<scalar_t>();
    std::nth_element(first, first + index, first + copy.numel(), std::greater());
  });
  return copy.narrow(0, index, 1).clone();
}

}  // namespace

at::Tensor mark_largest(const at::Tensor& values, const at::Tensor& count) {
  static const Operator select("select", run_select);
  const at::Tensor ordered = values.detach().nan_to_num().contiguous();
  const at::Tensor last =
      select(ordered.view(-1), (count - 1).clamp(0, values.numel() - 1).view(1));
  const at::Tensor above = ordered > last;
  const at::Tensor tied = ordered == last;
  return above + tied * ((count - above.sum()).to(values.dtype()) / tied.sum());
}

}  // namespace keel
