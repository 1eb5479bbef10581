#include "models/augment/instance_masks.h"

#include <ATen/ATen.h>

#include "models/augment/field_kinds.h"

namespace keel {
namespace {

std::vector<Outlines> outlines_of(const Sample& sample) {
  const at::Tensor* corners = sample.fields.find(kMaskOutlines);
  return corners ? unpack_outlines(*corners, count_instances(sample))
                 : std::vector<Outlines>(count_instances(sample));
}

}  // namespace

at::Tensor pack_masks(std::span<const RunMask> masks) {
  std::vector<std::int32_t> rows;
  for (std::int32_t object = 0; object < std::ssize(masks); ++object) {
    for (const auto& [column, top, bottom] : masks[object].runs()) {
      rows.insert(rows.end(), {object, column, top, bottom});
    }
  }
  return at::tensor(rows, at::kInt).view({-1, 4});
}

at::Tensor pack_outlines(std::span<const Outlines> objects) {
  std::vector<double> rows;
  for (std::size_t object = 0; object < objects.size(); ++object) {
    for (std::size_t part = 0; part < objects[object].size(); ++part) {
      for (const auto& [x, y] : objects[object][part]) {
        rows.insert(rows.end(), {static_cast<double>(object), static_cast<double>(part), x, y});
      }
    }
  }
  return at::tensor(rows, at::kDouble).view({-1, 4});
}

std::vector<RunMask> unpack_masks(const at::Tensor& runs, std::int64_t count) {
  std::vector<RunMask> masks(count);
  const auto rows = runs.accessor<std::int32_t, 2>();
  for (std::int64_t i = 0; i < rows.size(0) && rows[i][0] >= 0; ++i) {
    const auto object = static_cast<std::size_t>(rows[i][0]);
    masks.resize(std::max(masks.size(), object + 1));
    masks[object].add(rows[i][1], rows[i][2], rows[i][3]);
  }
  return masks;
}

std::vector<Outlines> unpack_outlines(const at::Tensor& corners, std::int64_t count) {
  std::vector<Outlines> objects(count);
  const auto rows = corners.accessor<double, 2>();
  for (std::int64_t i = 0; i < rows.size(0) && rows[i][0] >= 0; ++i) {
    const auto object = static_cast<std::size_t>(rows[i][0]);
    objects.resize(std::max(objects.size(), object + 1));
    if (objects[object].empty() || rows[i][1] != rows[i - 1][1]) objects[object].emplace_back();
    objects[object].back().push_back({rows[i][2], rows[i][3]});
  }
  return objects;
}

std::vector<RunMask> masks_of(const Sample& sample) {
  std::vector<RunMask> masks = unpack_masks(sample.fields.at(kMaskRuns), count_instances(sample));
  const Size size = size_of(sample.fields.at(kImage));
  for (std::size_t i = 0; const Outlines& outlines : outlines_of(sample)) {
    if (!outlines.empty()) masks[i] = masks[i].united(fill_outlines(outlines, size));
    ++i;
  }
  return masks;
}

void set_masks(Sample& sample, std::span<const RunMask> masks) {
  sample.fields[kMaskRuns] = pack_masks(masks);
  if (at::Tensor* corners = sample.fields.find(kMaskOutlines)) *corners = pack_outlines({});
}

at::Tensor boxes_around_masks(const Sample& sample) {
  const auto masks = unpack_masks(sample.fields.at(kMaskRuns), count_instances(sample));
  std::vector<double> sides;
  for (std::size_t i = 0; Outlines& outlines : outlines_of(sample)) {
    if (const auto [top, left, size] = masks[i++].bounds(); size.width > 0) {
      outlines.push_back(
          {{static_cast<double>(left), static_cast<double>(top)},
           {static_cast<double>(left + size.width), static_cast<double>(top + size.height)}});
    }
    const auto [low, high] = outline_bounds(outlines);
    sides.insert(sides.end(), {low.x, low.y, high.x, high.y});
  }
  return at::tensor(sides, at::kDouble).view({-1, 4}).to(at::kFloat);
}

}  // namespace keel
