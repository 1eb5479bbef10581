#include <algorithm>
#include <map>

#include "models/data/class_names.h"
#include "models/tasks/detection/data/annotated_images.h"
#include "models/tasks/detection/data/coco_files.h"
#include "models/tasks/detection/data/parts.h"
#include "runtime/data/dataset_options.h"

namespace keel::detection {
namespace {

class CocoDataset final : public AnnotatedImages {
 public:
  CocoDataset(const Options& options, const Context& context)
      : AnnotatedImages(options, context), path_(under_root(options.get<std::string>("ann_file"))) {
    const fs::path folder = read_prefix(options, "img");
    const bool in_file_order = options.one_of("class_order", {"file", "config"}) == "file";
    const CocoFile file(path_, wants_masks() ? CocoFile::Masks::read : CocoFile::Masks::skipped);
    const auto names =
        choose_class_names(options, context, {path_, file.category_names(), in_file_order});
    set_classes(path_, names, file.category_ids(names));

    if (in_file_order) {
      file_order_ = file.category_names();
      std::erase_if(file_order_,
                    [&](const auto& name) { return std::ranges::count(names, name) == 0; });
      if (context.class_names.empty()) listed_ = read_class_names(options.section("metainfo"));
    }
    std::vector<ImageRecord> images =
        read_images(file, folder, options.get_or("ignore_folders", false));
    const std::vector<bool> has_objects = read_boxes(file, file.labels(names), images);
    for (std::size_t i = 0; i < images.size(); ++i) add_image(std::move(images[i]), has_objects[i]);
    finish(options, context);
  }

  Classes classes() const override {
    Classes own = AnnotatedImages::classes();
    own.toolbox_order = file_order_;
    own.listed = listed_;
    return own;
  }

 private:
  std::vector<ImageRecord> read_images(const CocoFile& file, const fs::path& folder,
                                       bool ignores_folders) {
    std::vector<ImageRecord> images;
    std::map<std::string, std::string> owners;
    images.reserve(file.images.size());
    for (const CocoFile::Image& entry : file.images) {
      if (entry.file_name.empty()) {
        throw InputError("{}: images[{}] has no \"file_name\"", path_, images.size());
      }
      const std::string name =
          entry.file_name.substr(ignores_folders ? entry.file_name.find_last_of("/\\") + 1 : 0);
      if (ignores_folders &&
          owners.try_emplace(name, entry.file_name).first->second != entry.file_name) {
        throw InputError(
            "{}: without their folders, '{}' and '{}' are one file\nCorrect the paths, and remove "
            "ignore_folders.",
            path_, owners[name], entry.file_name);
      }
      complete_size(
          images.emplace_back(ImageRecord{entry.id, locate_listed(folder, name), entry.size}));
    }
    return images;
  }

  // Returns which images have objects. As upstream, an object whose box is dropped still counts.
  std::vector<bool> read_boxes(const CocoFile& file, const std::vector<std::int32_t>& labels,
                               std::vector<ImageRecord>& images) {
    std::vector<bool> has_objects(images.size());
    for (std::size_t i = 0; i < file.annotations.size(); ++i) {
      const CocoFile::Annotation& annotation = file.annotations[i];
      const auto place = [&] { return fmt::format("annotations[{}]", i); };
      if (annotation.image < 0) {
        report({path_, "annotation whose image_id is not among the images, dropped", place()});
        continue;
      }
      ImageRecord& image = images[annotation.image];
      if (annotation.category < 0) {
        report({image.name, "annotation whose category_id is not among the categories, dropped",
                place()});
        continue;
      }
      const std::int32_t label = labels[annotation.category];
      if (label < 0) continue;
      has_objects[annotation.image] = true;
      if (annotation.polygon_flaw)
        report({image.name, fmt::format("{}, dropped", annotation.polygon_flaw), place()});
      if (!annotation.box) {
        report({image.name, "annotation without a box, dropped", place()});
      } else if (!annotation.ignore) {
        add_box(image, {annotation.box->corners(), label, annotation.crowd, annotation.mask},
                place);
      }
    }
    return has_objects;
  }

  std::string path_;
  std::vector<std::string> file_order_;
  std::vector<std::string> listed_;
};

}  // namespace

void register_coco_dataset(Registry& registry) {
  registry.add<Dataset, CocoDataset>("mmdet.CocoDataset");
}

}  // namespace keel::detection
