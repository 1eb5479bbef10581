// The fields that 3D detection's datasets, transforms, models and metric hand to one another. The
// lidar's x is forward, y left and z up, in metres. A box is a row as in ops/boxes/cuboid.h.
#pragma once

#include <cstdint>

namespace keel::detection3d {

/// A sample's points: [n, D] float32, starting with x, y and z, where n may be 0.
inline constexpr const char* kPoints = "points";
/// The path of the point file, as text.
inline constexpr const char* kPointsPath = "lidar_path";
/// One int64: how many of the file's points were dropped for a value that is not finite.
inline constexpr const char* kBadPoints = "bad_points";
/// A sample's ground truth, after LoadAnnotations3D: boxes [n, 7] float32, and labels [n] int64.
inline constexpr const char* kBoxes = "gt_bboxes_3d";
inline constexpr const char* kLabels = "gt_labels_3d";
/// The label of an object that is of none of the dataset's classes.
inline constexpr std::int64_t kOtherClass = -1;

/// The predicted boxes for N clouds: [N, K, 7], with the best score first.
inline constexpr const char* kFoundBoxes = "bboxes_3d";
/// [N, K].
inline constexpr const char* kFoundScores = "scores_3d";
/// [N, K] int64, and -1 after a cloud's last detection.
inline constexpr const char* kFoundLabels = "labels_3d";

}  // namespace keel::detection3d
