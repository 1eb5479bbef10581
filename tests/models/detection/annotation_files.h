#pragma once

#include <string>
#include <vector>

#include "keel/models.h"
#include "runtime/core/json.h"
#include "runtime/data/dataset.h"
#include "runtime/data/wrappers.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel::detection {

/// Writes annotations to a scratch folder, and opens them.
class AnnotationFiles : public testing::Test {
 protected:
  AnnotationFiles() {
    register_models(registry);
    register_dataset_wrappers(registry);
    log.copy_to_file(scratch / "log");
  }

  std::unique_ptr<Dataset> dataset(const std::string& settings,
                                   const std::vector<std::string>& training_classes = {}) {
    const InlineConfig config(
        fmt::format("{{_scope_: mmdet, data_root: {}, {}}}", scratch.path().string(), settings));
    return registry.build<Dataset>(config.options, {registry, log, training_classes});
  }

  /// A CocoDataset of that file, which is saved as coco.json.
  std::unique_ptr<Dataset> coco(const std::string& text, const std::string& settings = "",
                                const std::vector<std::string>& training_classes = {}) {
    scratch.write("coco.json", text);
    return dataset("type: CocoDataset, ann_file: coco.json, " + settings, training_classes);
  }

  /// Images 1 and 2 of 200 x 100 pixels, and the categories 7, cat, and 3, dog.
  static Json pets(const Json& annotations) {
    Json file = Json::parse(R"({
      "images": [{"id": 1, "file_name": "1.png", "width": 200, "height": 100},
                 {"id": 2, "file_name": "2.png", "width": 200, "height": 100}],
      "categories": [{"id": 7, "name": "cat"}, {"id": 3, "name": "dog"}]})");
    file["annotations"] = annotations;
    return file;
  }

  static Json object(const Json& image, int category, const std::vector<double>& box,
                     const Json& more = Json::object()) {
    Json entry{{"image_id", image}, {"category_id", category}, {"bbox", box}};
    entry.update(more);
    return entry;
  }

  std::string logged() const { return contents_of(scratch / "log"); }

  Registry registry;
  Scratch scratch;
  Log log;
};

}  // namespace keel::detection
