#include <ATen/ATen.h>

#include "models/data/image_task.h"
#include "models/tasks/text_recognition/parts.h"
#include "models/text/record.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel::text_recognition {
namespace {

class ReadingText final : public ImageTask {
 public:
  using ImageTask::ImageTask;

  Json describe(const Fields& prediction, const Showing& /*showing*/) const override {
    return {{"text", found_text(prediction)}};
  }

  Picture paint(const Sample& sample, const Fields& prediction,
                const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    picture.subtitle(found_text(prediction));
    return picture;
  }

  std::string draw_labels(const Sample& sample, const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    picture.subtitle(text::label_of(text::text_image_of(sample.record)));
    return picture.to_png();
  }

  // Returns the edits for each character.
  std::optional<double> review(const Batch& batch, std::int64_t row, const Fields& prediction,
                               Review& /*totals*/) const override {
    const std::string& label = text::label_of(text::text_image_of(batch.records[row]));
    return static_cast<double>(edit_distance(label, found_text(prediction))) /
           static_cast<double>(label.size() + 1);
  }
};

}  // namespace

std::string found_text(const Fields& prediction) {
  const auto codes = prediction.at(kFoundText).accessor<std::int64_t, 1>();
  std::u32string found;
  for (std::int64_t i = 0; i < codes.size(0) && codes[i] >= 0; ++i) {
    found += static_cast<char32_t>(codes[i]);
  }
  return encode_utf8(found);
}

std::unique_ptr<Task> make_task(const DataInfo& data) {
  return std::make_unique<ReadingText>(data);
}

}  // namespace keel::text_recognition
