#include "models/text/text_metric.h"

#include <cmath>
#include <map>

#include <ATen/ATen.h>

#include "models/text/reading.h"
#include "runtime/engine/saved_predictions.h"

namespace keel::text {
namespace {

TextImage read_prediction(JsonReader& reader, JsonReader::Value object) {
  TextImage image;
  std::optional<std::vector<double>> scores;
  reader.members(object, {"img_path"}, [&](std::string_view key, JsonReader::Value value) {
    if (key == "img_path") image.name = reader.text(value);
    if (key == "text") image.regions.push_back({.text = read_label(reader, value)});
    if (key == "scores") scores = reader.flat_numbers(value, 1'000'000);
    if (key != "polygons") return;
    reader.entries(value, key, [&](JsonReader::Value corners) {
      image.regions.push_back({read_polygon(reader, corners)});
      if (!std::isfinite(area_of(image.regions.back().polygon))) reader.fail("is not finite");
    });
  });
  if (!scores) return image;
  if (scores->size() != image.regions.size()) {
    reader.fail(fmt::format("has {} scores for {} texts", scores->size(), image.regions.size()));
  }
  for (std::size_t i = 0; Region& region : image.regions) {
    region.score = static_cast<float>((*scores)[i++]);
  }
  return image;
}

using PredictionsByName = std::map<std::string, TextImage, std::less<>>;

PredictionsByName read_predictions(const fs::path& path) {
  PredictionsByName images;
  JsonReader reader(path);
  reader.read('[', "a JSON list of predictions", [&](JsonReader::Value list) {
    reader.entries(list, "predictions", [&](JsonReader::Value object) {
      const TextImage image = read_prediction(reader, object);
      if (!images.emplace(image.name, image).second) reader.fail("repeats " + image.name);
    });
  });
  return images;
}

// Finds an image's prediction by its whole path, or else by as many of the path's last parts as
// will match.
const TextImage* find_prediction(const PredictionsByName& images, std::string_view name) {
  for (;;) {
    if (const auto found = images.find(name); found != images.end()) return &found->second;
    const std::size_t slash = name.find('/');
    if (slash == std::string_view::npos) return nullptr;
    name.remove_prefix(slash + 1);
  }
}

}  // namespace

TextMetric::TextMetric(const Options& options, const Context& context,
                       const std::string& default_prefix)
    : prefix_(read_metric_prefix(options, default_prefix)), dataset_(context.dataset) {
  options.inapplicable({"collect_device"});
}

Scalars TextMetric::scores(std::span<const double> sums) const {
  Scalars named;
  for (const auto& [name, value] : conclude(sums)) {
    named[prefix_ + name] = value;
  }
  return named;
}

std::vector<std::string> TextMetric::names() const {
  return scores(std::vector<double>(sum_count())).names();
}

void TextMetric::process(const Batch& batch, const Fields& predictions) {
  for (std::int64_t i = 0; i < batch.size(); ++i) {
    add(text_image_of(batch.records[i]), {batch.names[i], {}, found_in(predictions, i)}, sums_);
  }
}

void TextMetric::process_saved(const SavedPrediction& saved) {
  TextImage found{saved.dataset->name(saved.index)};
  if (saved.line.contains("text")) {
    found.regions.push_back({.text = saved.line["text"]});
  } else {
    for (const Json& entry : saved.line.at("texts")) {
      Region& region = found.regions.emplace_back(Region{.score = entry.at("score")});
      for (const Json& corner : entry.at("polygon"))
        region.polygon.push_back({corner.at(0), corner.at(1)});
      if (region.polygon.size() < 3)
        throw InputError("{}: a predicted polygon has under 3 corners", found.name);
    }
  }
  add(text_image_of(saved.dataset->record(saved.index)), found, sums_);
}

Scalars TextMetric::compute(ProcessGroup& group) {
  const at::Tensor total = at::tensor(sums_);
  group.sum(total);
  return scores({total.const_data_ptr<double>(), sums_.size()});
}

Scalars TextMetric::score_file(const fs::path& predictions) {
  if (!dataset_) throw InputError("the config has no dataset to score against");
  const PredictionsByName images = read_predictions(predictions);
  clear();
  for (std::int64_t index = 0; index < dataset_->size(); ++index) {
    const TextImage& truth = text_image_of(dataset_->record(index));
    const TextImage* found = find_prediction(images, truth.name);
    if (!found) throw InputError("{}: has no entry for {}", predictions.string(), truth.name);
    add(truth, *found, sums_);
  }
  return scores(sums_);
}

}  // namespace keel::text
