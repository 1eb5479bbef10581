// One image's detections, on the host.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/tasks/detection/data/record.h"
#include "runtime/model/task.h"

namespace keel::detection {

struct Found {
  Corners box;
  std::int64_t label;
  float score;
  std::optional<RunMask> mask{};
};

/// Those that `showing` keeps, the best first.
std::vector<Found> found_in(const Fields& prediction, const Showing& showing);
/// The reverse, for an image of that size.
Fields prediction_of(std::span<const Found> all, Size image, bool has_masks);

double shared_area(const Corners& a, const Corners& b);
double overlap_of(const Corners& a, const Corners& b);

/// A mask in COCO's run-length encoding.
Json encoded_mask(const RunMask& mask, Size image);

/// Adds an image to `review`, and returns its count of mistakes.
double review_image(const std::vector<Instance>& objects, const Fields& prediction, Review& review);

const TileJoiner& box_joiner();

std::unique_ptr<ResultWriter> open_result_writer(const ResultRequest& request,
                                                 std::vector<std::string> class_names);

}  // namespace keel::detection
