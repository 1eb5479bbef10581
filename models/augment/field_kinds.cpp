#include "models/augment/field_kinds.h"

#include <ATen/ATen.h>

#include "models/image/image.h"

namespace keel {
namespace {

bool describes_instances(std::string_view field) { return kind_of(field) >= FieldKind::masks; }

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
                                      {"gt_masks", FieldKind::masks},
                                      {"gt_bboxes", FieldKind::boxes},
                                      {"gt_polygons", FieldKind::points},
                                      {"gt_bboxes_labels", FieldKind::attribute},
                                      {"gt_ignore_flags", FieldKind::attribute},
                                      {"gt_ignored", FieldKind::attribute}};
  const FieldKind* kind = kinds.find(field);
  return kind ? *kind : FieldKind::other;
}

void keep_instances(Sample& sample, std::span<const std::int64_t> rows) {
  const at::Tensor kept = at::tensor(at::IntArrayRef(rows.data(), rows.size()), at::kLong);
  for (auto& [name, field] : sample.fields) {
    if (describes_instances(name)) field = field.index_select(0, kept);
  }
}

void append_instances(Sample& sample, const Sample& other) {
  for (auto& [name, field] : sample.fields) {
    if (!describes_instances(name)) continue;
    const at::Tensor* added = other.fields.find(name);
    if (!added) throw InputError("cannot be mixed with {}, which has no {}", other.name, name);
    if (kind_of(name) == FieldKind::points) {
      const std::int64_t corners = std::max(field.size(1), added->size(1));
      field = at::cat({with_corners(field, corners), with_corners(*added, corners)});
    } else {
      field = at::cat({field, *added});
    }
  }
}

}  // namespace keel
