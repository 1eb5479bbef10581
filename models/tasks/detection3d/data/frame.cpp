#include "models/tasks/detection3d/data/frame.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <ATen/ATen.h>

#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/space.h"

namespace keel::detection3d {
namespace {

// Converts the lidar's yaw to the camera's rotation, or back.
at::Tensor other_heading(const at::Tensor& angles) {
  return limit_period(-angles - std::numbers::pi / 2, 0.5, 2 * std::numbers::pi);
}

// Converts positions from the axes of `upright_boxes` to the camera's own axes.
at::Tensor from_upright(const at::Tensor& places) {
  return at::stack({places.select(-1, 0), -places.select(-1, 2), places.select(-1, 1)}, -1);
}

}  // namespace

at::Tensor upright_boxes(std::span<const Label> labels) {
  std::vector<double> values;
  for (const Label& label : labels) {
    values.insert(values.end(), {label.x, label.z, -label.y, label.length, label.width,
                                 label.height, -label.rotation});
  }
  return at::tensor(values).view({std::ssize(labels), 7});
}

void Frame::calibrate(const at::Tensor& to_camera, const at::Tensor& to_image) {
  lidar_to_camera = at::eye(4, at::kDouble);
  lidar_to_camera.narrow(0, 0, 3).copy_(to_camera.narrow(0, 0, 3));
  camera_to_image = to_image.narrow(0, 0, 3);
  if (!is_finite(lidar_to_image())) throw InputError("the calibration is not finite");
  if (const auto volume = lidar_to_camera.det().item<double>(); std::abs(volume - 1) > 0.1) {
    throw InputError("the matrix from lidar to camera is no rotation: its determinant is {:g}",
                     volume);
  }
}

at::Tensor Frame::boxes_of(std::span<const Label> objects) const {
  const at::Tensor upright = upright_boxes(objects);
  return at::cat({apply_matrix(lidar_to_camera.inverse(), from_upright(upright)),
                  upright.narrow(1, 3, 3), other_heading(-upright.narrow(1, 6, 1))},
                 1);
}

std::vector<Label> Frame::labels_of(const at::Tensor& boxes) const {
  const at::Tensor exact = boxes.to(at::kDouble);
  const at::Tensor table = at::cat(
      {exact, apply_matrix(lidar_to_camera, exact), other_heading(exact.narrow(1, 6, 1))}, 1);
  std::vector<Label> result;
  for (std::int64_t i = 0; i < table.size(0); ++i) {
    const auto row = table.accessor<double, 2>()[i];
    result.push_back({.name = {},
                      .alpha = std::atan2(row[1], row[0]) + row[10],
                      .height = row[5],
                      .width = row[4],
                      .length = row[3],
                      .x = row[7],
                      .y = row[8],
                      .z = row[9],
                      .rotation = row[10]});
  }
  const at::Tensor size = at::tensor({image_size.width, image_size.height}).to(at::kDouble);
  const at::Tensor pixels =
      project(camera_to_image, from_upright(corners_of(upright_boxes(result))))
          .narrow(2, 0, 2)
          .clamp_min(0)
          .minimum(size);
  const at::Tensor outlines = at::cat({pixels.amin(1), pixels.amax(1)}, 1);
  for (std::int64_t i = 0; Label& label : result) {
    const auto sides = outlines.accessor<double, 2>()[i++];
    std::tie(label.left, label.top, label.right, label.bottom) =
        std::tuple(sides[0], sides[1], sides[2], sides[3]);
  }
  return result;
}

FrameRecord FrameRecord::of(const std::any& record) {
  if (const auto* own = std::any_cast<FrameRecord>(&record)) return *own;
  throw InputError("this dataset has no point clouds\nUse KittiDataset.");
}

std::pair<std::vector<Label>, std::vector<std::int64_t>> FrameRecord::objects(
    bool with_others) const {
  std::vector<Label> kept;
  std::vector<std::int64_t> classes;
  for (const Label& label : frame->labels) {
    const auto found = std::ranges::find(*class_names, label.name);
    const bool is_other = found == class_names->end();
    if ((is_other && !with_others) || !label.is_solid()) continue;
    kept.push_back(label);
    classes.push_back(is_other ? kOtherClass : found - class_names->begin());
  }
  return {kept, classes};
}

}  // namespace keel::detection3d
