#pragma once

#include <vector>

#include "models/tasks/detection/data/record.h"
#include "runtime/data/transform.h"

namespace keel::detection {

/// Turns the sample's record into fields. After a Resize, they follow the image.
class LoadAnnotations final : public Transform {
 public:
  explicit LoadAnnotations(const Options& options);

  bool loads_masks() const { return loads_masks_; }
  void apply(Sample& sample, Random& random) const override;

 private:
  void add_masks(Sample& sample, const std::vector<const Instance*>& instances) const;

  bool loads_masks_;
  bool fills_polygons_ = true;
};

}  // namespace keel::detection
