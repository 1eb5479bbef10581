#include "models/tasks/detection/data/coco_conventions.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"

namespace keel::detection {
namespace {

bool fits(const Corners& box, Size image) {
  return box.width() > 0 && box.height() > 0 && std::min(box.left, box.top) >= -1 &&
         box.right <= static_cast<double>(image.width) + 1 &&
         box.bottom <= static_cast<double>(image.height) + 1;
}

// How many boxes fit each layout of the four numbers: COCO's, two corners, or centre and size.
struct Readings {
  std::int64_t boxes = 0;
  std::int64_t as_coco = 0;
  std::int64_t as_corners = 0;
  std::int64_t as_centres = 0;

  void add(bool holds_as_coco, bool holds_as_corners, bool holds_as_centres) {
    ++boxes;
    as_coco += holds_as_coco ? 1 : 0;
    as_corners += holds_as_corners ? 1 : 0;
    as_centres += holds_as_centres ? 1 : 0;
  }

  // Whether another layout, which `other` boxes fit, beats COCO's by more than chance could.
  bool favour(std::int64_t other) const {
    const std::int64_t misfits = boxes - as_coco;
    return other == boxes && misfits >= 3 && 5 * misfits >= boxes;
  }
};

}  // namespace

std::string explain_foreign_ids(const std::set<Id>& used, const std::set<Id>& defined) {
  const auto all_numbers = [&](const auto& test) {
    return std::ranges::all_of(used, [&](const Id& id) {
      const auto* number = std::get_if<std::int64_t>(&id);
      return number && std::abs(static_cast<double>(*number)) < 1e15 && test(*number);
    });
  };
  if (std::ranges::includes(defined, used)) return {};
  // If every category is in use, the unknown ids are strays and not a shifted numbering.
  if (std::ranges::includes(used, defined)) return {};
  for (const std::int64_t shift : {1, -1}) {
    if (!all_numbers([&](std::int64_t id) { return defined.contains(id + shift); })) continue;
    return fmt::format("They seem to be one too {}.", shift > 0 ? "low" : "high");
  }
  if (all_numbers([&](std::int64_t id) { return id >= 0 && id <= std::ssize(defined); })) {
    return "They seem to be places in the list of categories, and not its ids.";
  }
  return {};
}

void refuse_foreign_boxes(const CocoFile& file, const std::string& source) {
  Readings by_size;
  Readings by_area;
  for (const CocoFile::Annotation& annotation : file.annotations) {
    if (!annotation.box || annotation.image < 0) continue;
    const auto [a, b, c, d] = *annotation.box;
    if (const Size size = file.images[annotation.image].size; size.width > 0 && size.height > 0) {
      by_size.add(fits(annotation.box->corners(), size), fits({a, b, c, d}, size),
                  fits({a - c / 2, b - d / 2, a + c / 2, b + d / 2}, size));
    }
    if (!annotation.area) continue;
    const auto is_area = [&](double area) {
      return std::abs(area - *annotation.area) <= 0.01 * area;
    };
    by_area.add(is_area(c * d), c > a && is_area((c - a) * (d - b)), is_area(c * d));
  }
  const auto refuse = [&](std::string_view layout, std::string_view evidence) {
    throw InputError(
        "{}: each bbox seems to be [{}], and COCO's is [left, top, width, height]\n{} Convert the "
        "boxes.",
        source, layout, evidence);
  };
  const std::string overhang =
      fmt::format("Read so, all {} fit in their images, and as COCO's {} do not.", by_size.boxes,
                  by_size.boxes - by_size.as_coco);
  if (by_size.favour(by_size.as_corners)) refuse("left, top, right, bottom", overhang);
  if (by_size.favour(by_size.as_centres)) refuse("centre x, centre y, width, height", overhang);
  if (by_area.favour(by_area.as_corners)) {
    refuse("left, top, right, bottom", "Read so, each has the `area` that the file gives it.");
  }
}

}  // namespace keel::detection
