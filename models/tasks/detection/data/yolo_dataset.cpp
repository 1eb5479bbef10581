#include <algorithm>
#include <set>

#include "models/data/class_names.h"
#include "models/image/decode.h"
#include "models/image/image_files.h"
#include "models/tasks/detection/data/annotated_images.h"
#include "models/tasks/detection/data/parts.h"
#include "models/tasks/detection/data/yolo_files.h"
#include "runtime/core/text.h"

namespace keel::detection {
namespace {

// A dataset as Ultralytics' YOLO reads it: a YAML file, and a text file of labels for each image.
class YoloDataset final : public AnnotatedImages {
 public:
  YoloDataset(const Options& options, const Context& context)
      : AnnotatedImages(options, context),
        path_(under_root(options.get<std::string>("ann_file"))),
        description_(path_) {
    number_classes(options, context);
    const auto split = options.get_or<std::string>("split", test_mode() ? "val" : "train");
    const std::vector<std::string> files = options.has("data_prefix")
                                               ? find_images(read_prefix(options, "img"))
                                               : description_.images(split);
    std::set<Id> ids;
    const bool has_own_ids = std::ranges::all_of(
        files, [&](const std::string& file) { return ids.insert(id_of(file)).second; });
    std::size_t unlabelled = 0;
    for (const std::string& file : files) {
      const fs::path labels = yolo_labels_of(file);
      const bool is_labelled = fs::exists(labels);
      unlabelled += is_labelled ? 0 : 1;
      if (!is_labelled && description_.skips_unlabelled()) continue;
      if (!is_labelled) report({file, "no file of labels, taken as background", labels.string()});
      ImageRecord image{has_own_ids ? id_of(file) : Id(file), file, measure_file(file)};
      if (image.size.width == 0) continue;
      const bool has_objects = is_labelled && read_objects(labels, image);
      add_image(std::move(image), has_objects);
    }
    if (!files.empty() && unlabelled == files.size() && split != "test") {
      throw InputError(
          "{}: none of the {} images of '{}' has a file of labels\nThose of {} would be in {}.",
          path_, files.size(), split, files.front(), yolo_labels_of(files.front()).string());
    }
    if (unlabelled > 0 && description_.skips_unlabelled()) {
      context.log.info("{}: skip_if_label_file_missing leaves out {} images of '{}'", path_,
                       unlabelled, split);
    }
    finish(options, context);
  }

 private:
  // As in Ultralytics' result files. Where two images would share an id, paths are the ids.
  static Id id_of(const fs::path& file) {
    const std::string stem = file.stem();
    const auto number = parse_number<std::int64_t>(stem);
    return number ? Id(*number) : Id(stem);
  }

  // An image that cannot be read has no size to put its labels in, so it is left out.
  Size measure_file(const std::string& file) {
    try {
      return upright_image_size(file);
    } catch (const InputError& error) {
      report({file, "image that cannot be read, left out", error.what()});
      return {};
    }
  }

  void number_classes(const Options& options, const Context& context) {
    AnnotatedClasses own{path_, {}};
    for (const auto& [number, name] : description_.names()) {
      if (std::ranges::count(own.names, name) == 0) own.names.push_back(name);
    }
    const std::vector<std::string> names = choose_class_names(options, context, own);
    std::vector<std::optional<Id>> ids(names.size());
    for (const auto& [number, name] : description_.names()) {
      const std::int64_t label = std::ranges::find(names, name) - names.begin();
      if (label == std::ssize(names)) continue;
      labels_[number] = label;
      if (!ids[label]) ids[label] = number;
    }
    set_classes(path_, names, std::move(ids));
  }

  // Returns whether the image has objects of the classes in use.
  bool read_objects(const fs::path& file, ImageRecord& image) {
    std::set<std::vector<double>> seen;
    for (YoloObject& object : read_yolo_labels(file, image.size, description_)) {
      const auto label = labels_.find(object.class_number);
      if (label == labels_.end()) continue;
      const auto place = [&] { return fmt::format("{}:{}", file.string(), object.line); };
      if (!seen.insert(std::move(object.numbers)).second) {
        report({image.name, "object that is listed twice, taken once", place()});
        continue;
      }
      Instance instance{object.box, label->second};
      if (wants_masks() && !object.polygons.empty())
        instance.mask = std::make_shared<const Segmentation>(std::move(object.polygons));
      add_box(image, std::move(instance), place);
    }
    return !seen.empty();
  }

  std::string path_;
  YoloDescription description_;
  // The label of each of the file's class numbers that is in use.
  std::map<std::int64_t, std::int64_t> labels_;
};

}  // namespace

void register_yolo_dataset(Registry& registry) {
  registry.add<Dataset, YoloDataset>("YOLODataset");
}

}  // namespace keel::detection
