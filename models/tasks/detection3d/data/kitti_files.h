// KITTI's own files, and MMDetection3D's pickles of them. Every reader throws InputError, which
// names the file and the place in it.
#pragma once

#include <cstdint>

#include "models/tasks/detection3d/data/frame.h"
#include "runtime/config/options.h"
#include "runtime/core/files.h"

namespace keel::detection3d {

/// The most objects or detections that a frame may have.
inline constexpr std::size_t kMaxLabels = 10'000;

/// A line has 15 columns and then a score, which only a label file may leave out.
std::vector<Label> read_labels(const fs::path& path, bool needs_scores = false);

std::string format_results(std::span<const Label> detections);

/// Calibrates the frame for the camera of image_2.
void read_calibration(const fs::path& path, Frame& frame);

/// A split, such as ImageSets/train.txt: a frame's id on each line.
std::vector<std::string> read_frame_ids(const fs::path& path);

/// The points as the file stores them: [n, width] float32.
at::Tensor read_cloud(const fs::path& path, std::int64_t width);

/// Reads a file of the folder `planes`: a header, and a line with the four numbers of the road.
std::vector<double> read_ground(const fs::path& path);

/// LoadPointsFromFile's `load_dim` and `use_dim`.
class PointColumns {
 public:
  explicit PointColumns(const Options& options);
  at::Tensor read(const fs::path& path) const;

 private:
  std::int64_t width_;
  at::Tensor used_;
};

struct Infos {
  /// Their paths are relative to the folders of clouds and of images.
  std::vector<Frame> frames;
  /// Whether the paths of images start at the dataset's root instead, as before MMDetection3D 1.1.
  bool images_from_root;
};

/// The frames of a kitti_infos_*.pkl, as `camera` sees them.
Infos read_infos(const fs::path& path, const std::string& camera);

}  // namespace keel::detection3d
