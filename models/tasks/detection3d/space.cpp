#include "models/tasks/detection3d/space.h"

#include <ATen/ATen.h>

namespace keel::detection3d {

Region Region::read(const Options& options, std::string_view key) {
  if (!options.has(key)) options.fail_missing(key);
  const auto ends = options.tuple(key, std::vector<double>(6), kMetres);
  if (ends[0] >= ends[3] || ends[1] >= ends[4] || ends[2] >= ends[5]) {
    options.fail(key, "must be the least x, y and z, and then the greatest");
  }
  return {{ends[0], ends[1], ends[2]}, {ends[3], ends[4], ends[5]}};
}

at::Tensor Region::holds(const at::Tensor& rows, int axes) const {
  at::Tensor inside = at::ones({rows.size(0)}, at::kBool);
  for (int axis = 0; axis < axes; ++axis) {
    inside &= rows.select(1, axis).gt(low[axis]) & rows.select(1, axis).lt(high[axis]);
  }
  return inside;
}

at::Tensor limit_period(const at::Tensor& angles, double offset, double period) {
  return angles - (angles / period + offset).floor() * period;
}

at::Tensor corners_of(const at::Tensor& boxes) {
  const std::vector<at::Tensor> part = boxes.unsqueeze(1).unbind(2);
  const at::Tensor along = at::tensor({0.5, -0.5, -0.5, 0.5}).repeat(2) * part[3];
  const at::Tensor across = at::tensor({0.5, 0.5, -0.5, -0.5}).repeat(2) * part[4];
  return at::stack({part[0] + along * part[6].cos() - across * part[6].sin(),
                    part[1] + along * part[6].sin() + across * part[6].cos(),
                    part[2] + at::arange(8).ge(4) * part[5]},
                   2);
}

at::Tensor apply_matrix(const at::Tensor& matrix, const at::Tensor& points) {
  const at::Tensor rows = matrix.narrow(0, 0, 3);
  return points.narrow(-1, 0, 3).to(at::kDouble).matmul(rows.narrow(1, 0, 3).t()) +
         rows.select(1, 3);
}

at::Tensor project(const at::Tensor& matrix, const at::Tensor& points) {
  at::Tensor places = apply_matrix(matrix, points);
  places.narrow(-1, 0, 2).div_(places.narrow(-1, 2, 1).clone());
  return places;
}

at::Tensor is_in_view(const at::Tensor& matrix, Size size, const at::Tensor& points) {
  const Region view{{0, 0, 0},
                    {static_cast<double>(size.width), static_cast<double>(size.height), INFINITY}};
  return view.holds(project(matrix, points));
}

}  // namespace keel::detection3d
