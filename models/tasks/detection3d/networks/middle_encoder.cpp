#include "models/tasks/detection3d/networks/middle_encoder.h"

#include <ATen/ATen.h>

#include "runtime/device/transfer.h"

namespace keel::detection3d {
namespace {

constexpr const char* kCells = "map_cells";

}  // namespace

void MiddleEncoder::plan_map(const Sites& sites, const Zyx& grid, std::int64_t samples,
                             Fields& batch) {
  const auto [depth, height, width] = grid;
  std::vector<std::int64_t> cells(sites.size());
  for (std::int64_t row = 0; row < sites.size(); ++row) {
    const auto [sample, place] = sites[row];
    cells[row] = ((sample * height + place[1]) * width + place[2]) * depth + place[0];
  }
  batch[kCells] = at::tensor(cells);
  batch[on_host(kCells)] = at::tensor(samples * height * width * depth);
}

at::Tensor MiddleEncoder::lay_out(const at::Tensor& rows, const Zyx& grid, const Fields& batch,
                                  const Compute& compute) {
  const auto [depth, height, width] = grid;
  const at::Tensor values = rows.to(compute.dtype);
  const at::Tensor map =
      values.new_zeros({batch.at(on_host(kCells)).item<std::int64_t>(), rows.size(1)})
          .index_add_(0, batch.at(kCells), values)
          .view({-1, height, width, depth, rows.size(1)})
          .transpose(3, 4)
          .flatten(3)
          .permute({0, 3, 1, 2});
  return compute.tuned ? map : map.contiguous();
}

}  // namespace keel::detection3d
