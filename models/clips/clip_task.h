#pragma once

#include "models/image/picture.h"
#include "runtime/model/task.h"

namespace keel::clips {

/// The task of a model that is given one video: a file, or a folder of its frames.
class ClipTask : public Task {
 public:
  using Task::Task;

  std::vector<std::string_view> augmentations() const override {
    return {"Flip", "ColorJitter", "RandomApply"};
  }
  std::vector<std::string> find_inputs(const fs::path& folder) const override;
  Sample open(const fs::path& input) const override;
  /// Takes `imgs`, which is [frames, height, width, 3] uint8 in RGB order, and any `keypoint`.
  Sample adopt(Fields input) const override;
};

inline constexpr std::int64_t kClipColumns = 4;

/// Eight of a loaded sample's frames from start to end, in two rows, with their keypoints.
Picture draw_clip(const Sample& sample, std::vector<std::string> class_names,
                  std::int64_t longest_side);

}  // namespace keel::clips
