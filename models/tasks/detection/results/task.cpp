#include <ranges>

#include <ATen/ATen.h>

#include "models/clips/movie.h"
#include "models/data/image_task.h"
#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/parts.h"
#include "models/tasks/detection/results/found.h"

namespace keel::detection {
namespace {

class Detecting final : public ImageTask {
 public:
  Detecting(const DataInfo& data, std::int64_t class_count)
      : ImageTask(data), class_count_(class_count) {}

  Json describe(const Fields& prediction, const Showing& showing) const override {
    Json all = Json::array();
    for (const auto& [box, label, score, mask] : found_in(prediction, showing)) {
      Json& entry = all.emplace_back(describe_class(*this, label, score));
      for (const double side : {box.left, box.top, box.right, box.bottom}) {
        entry["box"].push_back(float_to_json(static_cast<float>(side)));
      }
      if (!mask) continue;
      const auto sides = prediction.at(kFoundMaskSizes).accessor<std::int64_t, 1>();
      entry["mask"] = encoded_mask(*mask, {sides[0], sides[1]});
    }
    return {{"detections", all}};
  }

  Picture paint(const Sample& sample, const Fields& prediction,
                const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    const std::vector<Found> all = found_in(prediction, showing);
    for (const Found& found : all) {
      if (found.mask) picture.shade(*found.mask, found.label);
    }
    for (const auto& [box, label, score, mask] : all) {
      picture.frame({box.left, box.top}, {box.right, box.bottom}, label);
    }
    for (const auto& [box, label, score, mask] : all | std::views::reverse) {
      picture.caption_with_score({box.left, box.top}, label, score);
    }
    return picture;
  }

  std::string draw_labels(const Sample& sample, const Showing& showing) const override {
    const ImageRecord& image = image_record(sample.record);
    Picture picture = canvas(sample, showing);
    for (const auto& [box, label, ignored, mask] : image.instances) {
      if (mask) picture.shade(mask->mask(image.size), label, ignored);
      picture.frame({box.left, box.top}, {box.right, box.bottom}, label, ignored);
      picture.caption({box.left, box.top}, label, ignored);
    }
    return picture.to_png();
  }

  std::optional<double> review(const Batch& batch, std::int64_t row, const Fields& prediction,
                               Review& totals) const override {
    const auto* image = std::any_cast<const ImageRecord*>(&batch.records[row]);
    if (!image) return std::nullopt;
    return review_image((*image)->instances, prediction, totals);
  }

  bool takes_thresholds() const override { return true; }
  const TileJoiner* tile_joiner() const override { return &box_joiner(); }
  std::unique_ptr<Movie> open_movie(const fs::path& input) const override {
    return clips::open_movie(*this, input);
  }
  std::unique_ptr<ResultWriter> open_writer(const ResultRequest& request) const override {
    return open_result_writer(request, class_names(class_count_));
  }

 private:
  std::int64_t class_count_;
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data, std::int64_t class_count) {
  return std::make_unique<Detecting>(data, class_count);
}

}  // namespace keel::detection
