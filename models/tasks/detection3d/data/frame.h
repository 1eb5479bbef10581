#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "models/image/image.h"

namespace keel::detection3d {

/// KITTI's name for a part of the image that nobody labelled.
inline constexpr const char* kDontCare = "DontCare";

/// A line of a label file or of a result file. The camera's x is right, y down and z forward.
struct Label {
  std::string name;
  double truncated = -1;
  double occluded = -1;
  /// Its heading as the camera sees it, or -10 if that is unknown.
  double alpha = -10;
  /// The 2D box in the image.
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  double height = 0;
  double width = 0;
  double length = 0;
  /// The centre of the 3D box's bottom face.
  double x = 0;
  double y = 0;
  double z = 0;
  /// The yaw around the camera's y axis.
  double rotation = 0;
  double score = 0;

  /// Whether it has a 3D box. A DontCare row has none.
  bool is_solid() const { return name != kDontCare && height > 0 && width > 0 && length > 0; }
};

/// [n, 7] float64: the labels' boxes, with the camera's x, the camera's z and up as the axes.
at::Tensor upright_boxes(std::span<const Label> labels);

/// One scan, with the image that was taken beside it.
struct Frame {
  /// The frame's id, such as "000008".
  std::string id;
  std::string cloud_path{};
  std::string image_path{};
  Size image_size{};
  /// [4, 4] and [3, 4], float64. `lidar_to_camera` is invertible.
  at::Tensor lidar_to_camera{};
  at::Tensor camera_to_image{};
  std::vector<Label> labels{};
  /// False for KITTI's test frames.
  bool is_labelled = true;
  /// The road, if it is known: a, b, c and d of ax + by + cz + d = 0, in the camera's coordinates.
  std::vector<double> ground{};
  /// Or else the file that may have those numbers.
  fs::path ground_path{};

  /// Each matrix is [3, 4] or [4, 4]. Throws InputError if they cannot be a calibration.
  void calibrate(const at::Tensor& to_camera, const at::Tensor& to_image);

  at::Tensor lidar_to_image() const { return camera_to_image.mm(lidar_to_camera); }

  /// [n, 7] float64: the objects' boxes in lidar coordinates.
  at::Tensor boxes_of(std::span<const Label> objects) const;

  /// The inverse of `boxes_of`, without names or scores. The 2D boxes are clipped to the image, so
  /// a box that is out of view has no area.
  std::vector<Label> labels_of(const at::Tensor& boxes) const;
};

/// A sample's `record`.
struct FrameRecord {
  const Frame* frame;
  const std::vector<std::string>* class_names;
  /// Whether the points that the camera does not see are dropped as they are loaded.
  bool crops_to_camera;

  /// Throws InputError if the sample is not from a dataset of frames.
  static FrameRecord of(const std::any& record);

  /// The objects that can be learnt from, and the class of each. `with_others` adds the objects of
  /// other classes, as `kOtherClass`.
  std::pair<std::vector<Label>, std::vector<std::int64_t>> objects(bool with_others = false) const;
};

}  // namespace keel::detection3d
