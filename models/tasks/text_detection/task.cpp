#include <ATen/ATen.h>

#include "models/clips/movie.h"
#include "models/data/image_task.h"
#include "models/tasks/text_detection/parts.h"
#include "models/text/geos.h"

namespace keel::text_detection {
namespace {

std::vector<text::Region> regions_above(const Fields& prediction, double min_score) {
  std::vector<text::Region> regions = found_regions(prediction);
  std::erase_if(regions, [&](const text::Region& region) { return region.score < min_score; });
  return regions;
}

class FindingText final : public ImageTask {
 public:
  using ImageTask::ImageTask;

  std::vector<std::string_view> augmentations() const override {
    std::vector<std::string_view> types = ImageTask::augmentations();
    types.emplace_back("EastRandomCrop");
    return types;
  }

  Json describe(const Fields& prediction, const Showing& showing) const override {
    Json all = Json::array();
    for (const text::Region& region : regions_above(prediction, showing.min_score)) {
      all.push_back({{"polygon", tensor_to_json(text::to_tensor({&region.polygon, 1})[0])},
                     {"score", tensor_to_json(at::scalar_tensor(region.score))}});
    }
    return {{"texts", all}};
  }

  Picture paint(const Sample& sample, const Fields& prediction,
                const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    for (const text::Region& region : regions_above(prediction, showing.min_score)) {
      picture.outline(region.polygon, 0);
    }
    return picture;
  }

  std::string draw_labels(const Sample& sample, const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    for (const text::Region& region : text::text_image_of(sample.record).regions) {
      picture.outline(region.polygon, 0, region.ignored);
    }
    return picture.to_png();
  }

  // Returns how many texts are missed or made up.
  std::optional<double> review(const Batch& batch, std::int64_t row, const Fields& prediction,
                               Review& /*totals*/) const override {
    std::vector<text::Region> unmatched = regions_above(prediction, Showing().min_score);
    double missed = 0;
    for (const text::Region& region : text::text_image_of(batch.records[row]).regions) {
      const auto matches = [&](const text::Region& found) {
        if (region.polygon.empty() ||
            !text::Extent(region.polygon).meets(text::Extent(found.polygon)))
          return false;
        const auto [first, second, shared] = text::overlap_of(region.polygon, found.polygon);
        return 2 * shared > first + second - shared;
      };
      if (std::erase_if(unmatched, matches) == 0 && !region.ignored) ++missed;
    }
    return missed + static_cast<double>(unmatched.size());
  }

  std::unique_ptr<Movie> open_movie(const fs::path& input) const override {
    return clips::open_movie(*this, input);
  }
};

}  // namespace

std::vector<text::Region> found_regions(const Fields& prediction) {
  const auto scores = prediction.at(kFoundScores).accessor<float, 1>();
  std::vector<text::Region> regions;
  for (text::Polygon& polygon : text::polygons_of(prediction.at(kFoundPolygons))) {
    const float score = scores[std::ssize(regions)];
    if (score < 0) break;
    regions.push_back({.polygon = std::move(polygon), .score = score});
  }
  return regions;
}

std::unique_ptr<Task> make_task(const DataInfo& data) {
  return std::make_unique<FindingText>(data);
}

}  // namespace keel::text_detection
