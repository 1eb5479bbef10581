#include "models/augment/field_kinds.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"
#include "models/image/image.h"

namespace keel {
namespace {

bool describes_instances(FieldKind kind) { return kind >= FieldKind::mask_runs; }
bool has_row_for_each(FieldKind kind) { return kind >= FieldKind::boxes; }

// The rows of the `kept` instances, which are numbered anew.
at::Tensor keep_numbered_rows(const at::Tensor& field, std::span<const std::int64_t> kept) {
  const at::Tensor column = field.select(1, 0).to(at::kLong).contiguous();
  const std::span owners(column.const_data_ptr<std::int64_t>(), column.numel());
  std::vector<std::int64_t> places;
  std::vector<std::int64_t> numbers;
  for (std::int64_t number = 0; number < std::ssize(kept); ++number) {
    for (const std::int64_t& owner : std::ranges::equal_range(owners, kept[number])) {
      places.push_back(&owner - owners.data());
      numbers.push_back(number);
    }
  }
  at::Tensor rows = field.index_select(0, at::tensor(places, at::kLong));
  rows.select(1, 0).copy_(at::tensor(numbers, at::kLong));
  return rows;
}

at::Tensor with_corners(const at::Tensor& polygons, std::int64_t count) {
  if (polygons.numel() == 0) return polygons.new_zeros({polygons.size(0), count, 2});
  return polygons.index_select(1, at::arange(count).clamp_max_(polygons.size(1) - 1));
}

}  // namespace

FieldKind kind_of(std::string_view field) {
  // These are MMCV's names, which every toolbox uses.
  static const Named<FieldKind> kinds{{kImage, FieldKind::image},
                                      {"gt_seg_map", FieldKind::label_map},
                                      {kProjection, FieldKind::projection},
                                      {kMaskRuns, FieldKind::mask_runs},
                                      {kMaskOutlines, FieldKind::mask_outlines},
                                      {"gt_bboxes", FieldKind::boxes},
                                      {"gt_polygons", FieldKind::points},
                                      {"gt_bboxes_labels", FieldKind::attribute},
                                      {"gt_ignore_flags", FieldKind::attribute},
                                      {"gt_ignored", FieldKind::attribute}};
  const FieldKind* kind = kinds.find(field);
  return kind ? *kind : FieldKind::other;
}

std::int64_t count_instances(const Sample& sample) {
  for (const auto& [name, field] : sample.fields) {
    if (has_row_for_each(kind_of(name))) return field.size(0);
  }
  return 0;
}

void keep_instances(Sample& sample, std::span<const std::int64_t> rows) {
  const at::Tensor kept = at::tensor(at::IntArrayRef(rows.data(), rows.size()), at::kLong);
  for (auto& [name, field] : sample.fields) {
    const FieldKind kind = kind_of(name);
    if (!describes_instances(kind)) continue;
    field = has_row_for_each(kind) ? field.index_select(0, kept) : keep_numbered_rows(field, rows);
  }
}

void append_instances(Sample& sample, const Sample& other) {
  const std::int64_t count = count_instances(sample);
  for (auto& [name, field] : sample.fields) {
    const FieldKind kind = kind_of(name);
    if (!describes_instances(kind)) continue;
    const at::Tensor* added = other.fields.find(name);
    if (!added) throw InputError("cannot be mixed with {}, which has no {}", other.name, name);
    if (kind == FieldKind::points) {
      const std::int64_t corners = std::max(field.size(1), added->size(1));
      field = at::cat({with_corners(field, corners), with_corners(*added, corners)});
    } else {
      const std::int64_t own_rows = field.size(0);
      field = at::cat({field, *added});
      if (!has_row_for_each(kind)) field.slice(0, own_rows).select(1, 0).add_(count);
    }
  }
}

}  // namespace keel
