#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/data/image_task.h"
#include "models/image/image_files.h"
#include "models/tasks/detection3d/data/kitti_files.h"
#include "models/tasks/detection3d/data/pictures.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/parts.h"
#include "models/tasks/detection3d/space.h"

namespace keel::detection3d {
namespace {

std::int64_t count_above(const Fields& prediction, double min_score) {
  const at::Tensor kept =
      prediction.at(kFoundLabels).ge(0) & prediction.at(kFoundScores).ge(min_score);
  return kept.sum().item<std::int64_t>();
}

// Finds a file that belongs to the scan: in `folder` of KITTI's layout, or else beside the scan.
fs::path companion(const fs::path& scan, const char* folder,
                   const std::vector<const char*>& endings) {
  for (const fs::path& place : {scan.parent_path() / ".." / folder, scan.parent_path()}) {
    for (const char* ending : endings) {
      const fs::path file = (place / scan.stem()).concat(ending).lexically_normal();
      if (fs::exists(file)) return file;
    }
  }
  return {};
}

class DetectingCuboids final : public Task {
 public:
  DetectingCuboids(const DataInfo& data, bool needs_image)
      : Task(data), needs_image_(needs_image), width_(data.shapes.at(kPoints).back()) {}

  std::vector<Options> prepare(const Options& dataset, std::vector<Options> steps) override {
    crops_ = dataset.get_or("crop_to_camera", true);
    remove_steps(
        steps, {"LoadAnnotations3D", "ObjectRangeFilter", "ObjectNameFilter", "LoadImageFromFile"});
    for (const Options& loading : remove_steps(steps, {"LoadPointsFromFile"})) {
      columns_.emplace(loading);
    }
    return steps;
  }

  std::vector<std::string_view> augmentations() const override {
    return {"GlobalRotScaleTrans", "RandomFlip3D", "PointShuffle", "RandomFlip", "RandomApply"};
  }

  std::vector<std::string> find_inputs(const fs::path& folder) const override {
    return find_files(folder, {".bin"});
  }

  Sample open(const fs::path& input) const override {
    Fields fields{{kPoints, columns_ ? columns_->read(input) : read_cloud(input, width_)}};
    const fs::path scan = fs::absolute(input);
    const fs::path calibration = companion(scan, "calib", {".txt"});
    const fs::path image = companion(scan, "image_2", {".png", ".jpg"});
    if (!calibration.empty() && !image.empty()) {
      Frame frame{.id = scan.stem()};
      read_calibration(calibration, frame);
      fields[kProjection] = frame.lidar_to_image();
      fields[kImage] =
          blame(image.string(), [&] { return decode_image(read_file(image, kGibibyte)); });
    } else if (needs_image_) {
      throw InputError(
          "the model needs its image and its calibration\nPut {0}.png and {0}.txt beside it, or in "
          "../image_2 and ../calib.",
          scan.stem().string());
    }
    Sample sample = adopt(std::move(fields));
    sample.name = input.string();
    return sample;
  }

  Sample adopt(Fields input) const override {
    const at::Tensor* given = input.find(kPoints);
    if (!given || given->dim() != 2 || given->size(1) != width_) {
      throw InputError("a scan needs '{}', of [n, {}]", kPoints, width_);
    }
    const at::Tensor points = given->cpu().to(at::kFloat);
    at::Tensor kept = points.isfinite().all(1);
    Sample sample{"the scan"};
    if (needs_image_ || input.contains(kImage)) {
      const at::Tensor* matrix = input.find(kProjection);
      if (!matrix || matrix->sizes() != at::IntArrayRef{3, 4}) {
        throw InputError("a scan's image needs '{}', of [3, 4]", kProjection);
      }
      const at::Tensor view = matrix->cpu().to(at::kDouble);
      const at::Tensor image = checked_image(input);
      if (crops_) kept &= is_in_view(view, size_of(image), points);
      sample.fields = {{kImage, image}, {kProjection, view}};
    }
    sample.fields[kPoints] = points.index({kept});
    return sample;
  }

  Json describe(const Fields& prediction, const Showing& showing) const override {
    Json all = Json::array();
    for (std::int64_t i = 0; i < count_above(prediction, showing.min_score); ++i) {
      all.push_back(describe_class(*this, prediction.at(kFoundLabels)[i].item<std::int64_t>(),
                                   prediction.at(kFoundScores)[i].item<float>()));
      all.back()["box"] = tensor_to_json(prediction.at(kFoundBoxes)[i]);
    }
    return {{"detections", all}};
  }

  std::string draw(const Sample& sample, const Fields& prediction,
                   const Showing& showing) const override {
    const std::int64_t count = count_above(prediction, showing.min_score);
    Sample shown = sample;
    shown.fields[kBoxes] = prediction.at(kFoundBoxes).narrow(0, 0, count).to(at::kFloat);
    shown.fields[kLabels] = prediction.at(kFoundLabels).narrow(0, 0, count);
    return draw_frame(shown, data().classes.names);
  }

 private:
  bool needs_image_;
  std::int64_t width_;
  bool crops_ = true;
  std::optional<PointColumns> columns_;
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data, bool needs_image) {
  return std::make_unique<DetectingCuboids>(data, needs_image);
}

}  // namespace keel::detection3d
