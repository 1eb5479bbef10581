// Joins the detections in overlapping tiles. An object may be seen whole in several of them, and
// cut by the edges of others.
#include <algorithm>

#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/results/found.h"

namespace keel::detection {
namespace {

// The IoU from which two tiles' boxes are one object.
constexpr double kSameObject = 0.5;

struct Sighting {
  Found found;
  /// The part of the image that it was looked for in.
  Corners view;
  bool is_cut;
};

Corners common_part(const Corners& a, const Corners& b) {
  return {std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
          std::min(a.bottom, b.bottom)};
}

Corners around_both(const Corners& a, const Corners& b) {
  return {std::min(a.left, b.left), std::min(a.top, b.top), std::max(a.right, b.right),
          std::max(a.bottom, b.bottom)};
}

std::vector<Sighting> sightings_in(const Tile& tile, Size image, const Showing& showing) {
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const Corners view{real(tile.left), real(tile.top), real(tile.left + tile.width),
                     real(tile.top + tile.height)};
  const double margin = 0.01 * real(std::max(tile.height, tile.width));
  std::vector<Sighting> all;
  for (Found& found : found_in(tile.prediction, showing)) {
    Corners& box = found.box;
    box = common_part(
        {box.left + view.left, box.top + view.top, box.right + view.left, box.bottom + view.top},
        view);
    if (box.width() <= 0 || box.height() <= 0) continue;
    if (found.mask) found.mask = found.mask->shifted(tile.top, tile.left, image);
    const bool is_cut = (view.left > 0 && box.left < view.left + margin) ||
                        (view.top > 0 && box.top < view.top + margin) ||
                        (view.right < real(image.width) && box.right > view.right - margin) ||
                        (view.bottom < real(image.height) && box.bottom > view.bottom - margin);
    all.push_back({std::move(found), view, is_cut});
  }
  return all;
}

// Two sightings can only be compared where both views reach. A tile's own have been through NMS.
bool are_one_object(const Sighting& kept, const Sighting& other) {
  if (kept.found.label != other.found.label || shared_area(kept.found.box, other.found.box) == 0)
    return false;
  if (overlap_of(kept.view, other.view) == 1) return false;
  if (!other.is_cut) return overlap_of(kept.found.box, other.found.box) >= kSameObject;
  const Corners both = common_part(kept.view, other.view);
  // A faint box must not swallow a part that is seen clearly.
  return overlap_of(common_part(kept.found.box, both), common_part(other.found.box, both)) >=
             kSameObject &&
         2 * kept.found.score >= other.found.score;
}

class BoxJoiner final : public TileJoiner {
 public:
  bool wants_whole_image() const override { return true; }

  Fields join(std::span<const Tile> tiles, std::int64_t height, std::int64_t width,
              const Showing& showing) const override {
    std::vector<Sighting> all;
    for (const Tile& tile : tiles)
      std::ranges::move(sightings_in(tile, {height, width}, showing), std::back_inserter(all));
    std::ranges::stable_sort(all, {},
                             [](const Sighting& s) { return std::pair(s.is_cut, -s.found.score); });

    // Each object has its best sighting first, and then, if that is cut, its other parts.
    std::vector<std::vector<const Sighting*>> objects;
    for (const Sighting& sighting : all) {
      const auto has_it = [&](const std::vector<const Sighting*>& parts) {
        return std::ranges::any_of(
            parts, [&](const Sighting* part) { return are_one_object(*part, sighting); });
      };
      const auto own = std::ranges::find_if(objects, has_it);
      if (own == objects.end()) {
        objects.push_back({&sighting});
      } else if (own->front()->is_cut) {
        own->push_back(&sighting);
        absorb_linked_parts(objects, own, has_it);
      }
    }
    std::vector<Found> joined;
    for (const std::vector<const Sighting*>& parts : objects) {
      Found& whole = joined.emplace_back(parts.front()->found);
      for (const Sighting* part : std::span(parts).subspan(1)) {
        whole.box = around_both(whole.box, part->found.box);
        if (whole.mask) whole.mask = whole.mask->united(*part->found.mask);
      }
    }
    std::ranges::stable_sort(joined, std::greater(), &Found::score);
    return prediction_of(joined, {height, width}, tiles.front().prediction.contains(kFoundMasks));
  }

 private:
  // The middle of a long object may be the last of its parts to come.
  static void absorb_linked_parts(auto& objects, auto own, const auto& has_it) {
    for (auto other = std::next(own); other != objects.end();) {
      if (!has_it(*other)) {
        ++other;
        continue;
      }
      own->insert(own->end(), other->begin(), other->end());
      other = objects.erase(other);
    }
  }
};

}  // namespace

const TileJoiner& box_joiner() {
  static const BoxJoiner joiner;
  return joiner;
}

}  // namespace keel::detection
