#include <ATen/ATen.h>

#include "models/clips/movie.h"
#include "models/data/image_task.h"
#include "models/tasks/segmentation/fields.h"
#include "models/tasks/segmentation/parts.h"

namespace keel::segmentation {
namespace {

at::Tensor predicted_labels(const Fields& prediction) {
  const auto sides = prediction.at(kPredictedSizes).accessor<std::int64_t, 1>();
  return crop(prediction.at(kPredicted), {0, 0, {sides[0], sides[1]}}).contiguous();
}

// Each pixel takes its label from the tile that it is deepest in.
class LabelJoiner final : public TileJoiner {
 public:
  bool wants_whole_image() const override { return false; }

  Fields join(std::span<const Tile> tiles, std::int64_t height, std::int64_t width,
              const Showing& /*showing*/) const override {
    const at::Tensor labels = at::empty({height, width}, at::kByte);
    // Later tiles go over earlier ones, from the middle of what they share.
    std::int64_t top = 0;
    for (const Tile* before = nullptr; const Tile& tile : tiles) {
      std::int64_t left = 0;
      if (before && tile.left == 0) top = (before->top + before->height - tile.top) / 2;
      if (before && tile.left > 0) left = (before->left + before->width - tile.left) / 2;
      const Size size{tile.height - top, tile.width - left};
      crop(labels, {tile.top + top, tile.left + left, size})
          .copy_(crop(predicted_labels(tile.prediction), {top, left, size}));
      before = &tile;
    }
    return {{kPredicted, labels}, {kPredictedSizes, at::tensor({height, width})}};
  }
};

class Segmenting final : public ImageTask {
 public:
  Segmenting(const DataInfo& data, std::int64_t class_count, std::int64_t ignored)
      : ImageTask(data), class_count_(class_count), ignored_(ignored) {}

  Json describe(const Fields& prediction, const Showing& /*showing*/) const override {
    const at::Tensor labels = predicted_labels(prediction);
    const at::Tensor counts = labels.flatten().bincount();
    Json classes = Json::array();
    for (std::int64_t label = 0; label < counts.size(0); ++label) {
      const auto pixels = counts[label].item<std::int64_t>();
      if (pixels == 0) continue;
      classes.push_back({{"label", label}, {"class", class_name(label)}, {"pixels", pixels}});
    }
    return {{"height", labels.size(0)}, {"width", labels.size(1)}, {"classes", classes}};
  }

  Picture paint(const Sample& sample, const Fields& prediction,
                const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    picture.tint(predicted_labels(prediction), kVoid);
    return picture;
  }

  std::string encode_labels(const Fields& prediction) const override {
    return png_file_of(predicted_labels(prediction).unsqueeze(2));
  }

  std::string draw_labels(const Sample& sample, const Showing& showing) const override {
    const at::Tensor* mask = sample.fields.find(kMask);
    if (!mask) return {};
    Picture picture = canvas(sample, showing);
    picture.tint(mask->masked_fill(*mask == ignored_, kVoid), kVoid);
    return picture.to_png();
  }

  // Returns the share of the pixels that are wrong.
  std::optional<double> review(const Batch& batch, std::int64_t row, const Fields& prediction,
                               Review& totals) const override {
    const at::Tensor* sizes = batch.fields.find(kMaskSizes);
    if (!sizes || !(*sizes)[row].equal(prediction.at(kPredictedSizes))) return std::nullopt;
    const auto sides = prediction.at(kPredictedSizes).accessor<std::int64_t, 1>();
    const auto annotated = batch.fields.at(kMask).accessor<std::uint8_t, 3>();
    const auto predicted = prediction.at(kPredicted).accessor<std::uint8_t, 2>();
    std::vector<std::int64_t> counts(class_count_ * class_count_);
    for (std::int64_t y = 0; y < sides[0]; ++y) {
      for (std::int64_t x = 0; x < sides[1]; ++x) {
        const std::int64_t label = annotated[row][y][x];
        if (label < class_count_ && label != ignored_)
          ++counts[label * class_count_ + predicted[y][x]];
      }
    }
    std::int64_t wrong = 0;
    for (std::int64_t at = 0; at < std::ssize(counts); ++at) {
      if (counts[at] > 0) totals.confusions[{at / class_count_, at % class_count_}] += counts[at];
      if (at / class_count_ != at % class_count_) wrong += counts[at];
    }
    return static_cast<double>(wrong) / static_cast<double>(sides[0] * sides[1]);
  }

  const TileJoiner* tile_joiner() const override { return &joiner_; }
  std::unique_ptr<Movie> open_movie(const fs::path& input) const override {
    return clips::open_movie(*this, input);
  }

 private:
  std::int64_t class_count_;
  std::int64_t ignored_;
  LabelJoiner joiner_;
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data, std::int64_t class_count,
                                std::int64_t ignored) {
  return std::make_unique<Segmenting>(data, class_count, ignored);
}

}  // namespace keel::segmentation
