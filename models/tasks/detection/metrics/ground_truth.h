#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "models/tasks/detection/data/coco_files.h"
#include "runtime/engine/metric.h"

namespace keel::detection {

/// `image` is a position in `GroundTruth::images`. Here and in Object, a `mask` is always encoded.
struct Detection {
  std::int32_t image;
  std::int32_t label;
  CocoBox box;
  double score;
  std::shared_ptr<const Segmentation> mask{};
};

struct Object {
  std::int32_t image;
  std::int32_t label;
  CocoBox box;
  double area;
  /// A crowd or a difficult object.
  bool ignored;
  std::shared_ptr<const Segmentation> mask{};
};

/// The objects that detections are scored against, and the ids of their images and classes.
class GroundTruth {
 public:
  /// The dataset's own boxes.
  GroundTruth(const Metric::Context& context, CocoFile::Masks masks);
  /// A COCO file's boxes, limited to the dataset's images and classes if there is a dataset.
  GroundTruth(const fs::path& path, const Metric::Context& context, CocoFile::Masks masks);

  const std::vector<std::string>& class_names() const { return class_names_; }
  /// The image ids. They are sorted, which settles ties between scores as pycocotools does.
  const std::vector<Id>& images() const { return images_; }
  const std::vector<Object>& objects() const { return objects_; }
  /// The objects as masks are scored against them. One that has no mask is a crowd that fills its
  /// box.
  std::vector<Object> masked_objects() const;
  /// The mask in its encoded form. Throws InputError unless it has the size of that image.
  std::shared_ptr<const Segmentation> encoded(std::shared_ptr<const Segmentation> mask,
                                              std::int32_t image) const;
  /// The position in `images` of a sample of the dataset.
  std::int32_t image_of(const std::any& record) const;

  /// Reads and writes COCO result files.
  std::vector<Detection> read_results(const fs::path& path, Log& log) const;
  std::string format_results(const std::vector<Detection>& detections, bool with_masks) const;
  /// The ground truth as the text of a COCO annotation file.
  std::string format() const;

 private:
  /// The image of the result with that `number` in the file at `path`. Throws InputError.
  std::int32_t image_of(const CocoResult& result, const fs::path& path,
                        std::ptrdiff_t number) const;
  /// Markers in `by_id_` and `labels_`: a known id that is not scored, and an id that several
  /// images share.
  static constexpr std::int32_t kLeftOut = -1;
  static constexpr std::int32_t kAmbiguous = -2;

  /// Numbers the dataset's images, and returns their records in that order.
  std::vector<const ImageRecord*> number_images(const Dataset& dataset);
  std::int32_t add_image(const Id& id, Size size);
  /// Throws InputError if no object has a mask, and warns if some have none.
  void check_masks(Log& log) const;
  void check_images(const CocoFile& file, const std::vector<const ImageRecord*>& records) const;
  void check_classes(const CocoFile& file, const std::vector<std::int32_t>& labels) const;

  std::string source_;
  CocoFile::Masks masks_;
  std::vector<std::string> class_names_;
  std::vector<std::optional<Id>> category_ids_;
  std::vector<Id> images_;
  /// Zero where it is not known.
  std::vector<Size> sizes_;
  std::vector<Object> objects_;
  std::unordered_map<const ImageRecord*, std::int32_t> by_record_;
  std::unordered_map<Id, std::int32_t> by_id_;
  std::unordered_map<Id, std::int32_t> labels_;
};

}  // namespace keel::detection
