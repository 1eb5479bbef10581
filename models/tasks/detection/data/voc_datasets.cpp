#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "models/data/class_names.h"
#include "models/image/image_files.h"
#include "models/tasks/detection/data/annotated_images.h"
#include "models/tasks/detection/data/parts.h"
#include "models/tasks/detection/data/voc_files.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel::detection {
namespace {

constexpr std::array<std::string_view, 20> kPascalClasses{
    "aeroplane", "bicycle",     "bird",  "boat",        "bottle", "bus",      "car",
    "cat",       "chair",       "cow",   "diningtable", "dog",    "horse",    "motorbike",
    "person",    "pottedplant", "sheep", "sofa",        "train",  "tvmonitor"};

struct Listed {
  std::string id;
  fs::path path;
  VocFile file;
};

std::vector<Listed> read_listed(const fs::path& list, const fs::path& folder) {
  const std::string text = read_text_file(list, 256 * kMebibyte);
  std::vector<Listed> listed;
  std::int64_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::string id(trim(line));
    if (id.empty()) continue;
    const fs::path path = locate_listed(folder, id + ".xml");
    if (std::error_code error; !fs::exists(path, error)) {
      throw InputError(
          "{}:{}: there is no {:.300}\nEach line must be an image's name without its extension. "
          "The folder is data_root/sub_data_root/ann_subdir.",
          list.string(), number, path.string());
    }
    listed.push_back({id, path, VocFile(path)});
  }
  return listed;
}

std::vector<Listed> read_all_in(const fs::path& folder) {
  std::vector<Listed> listed;
  for (const fs::path& path : sorted_entries(folder / ".")) {
    if (has_ending(path.string(), {".xml"})) listed.push_back({path.stem(), path, VocFile(path)});
  }
  return listed;
}

// The objects' class names, sorted, or all of `usual` if the objects have no other names.
std::vector<std::string> names_in(const std::vector<Listed>& listed,
                                  std::span<const std::string_view> usual) {
  std::set<std::string_view> names;
  for (const Listed& entry : listed) {
    for (const VocFile::Object& object : entry.file.objects) names.insert(object.name);
  }
  if (std::ranges::includes(usual, names)) return {usual.begin(), usual.end()};
  return {names.begin(), names.end()};
}

// Tries every image extension, where MMDetection assumes .jpg.
fs::path find_image(const fs::path& folder, const std::string& id) {
  for (const std::string& extension : image_extensions()) {
    for (const std::string& spelling : {extension, to_upper(extension)}) {
      if (fs::path path = locate_listed(folder, id + spelling); fs::exists(path)) return path;
    }
  }
  return folder / (id + ".jpg");
}

// XML files, all those in a folder or those that a list names, with an image for each.
class XmlDataset final : public AnnotatedImages {
 public:
  XmlDataset(const Options& options, const Context& context,
             std::span<const std::string_view> usual_classes = {})
      : AnnotatedImages(options, context),
        least_box_(options.section("filter_cfg").find<double>("bbox_min_size", kNonNegative)) {
    const fs::path base = read_prefix(options, "sub_data_root");
    const fs::path images = base / options.get_or<std::string>("img_subdir", "JPEGImages");
    const fs::path folder = base / options.get_or<std::string>("ann_subdir", "Annotations");
    const bool has_list = options.has("ann_file");
    const fs::path list = has_list ? under_root(options.get<std::string>("ann_file")) : folder;
    const auto listed = has_list ? read_listed(list, folder) : read_all_in(folder);

    const bool is_named =
        options.section("metainfo").has("classes") || !context.class_names.empty();
    if (is_named) usual_classes = {};
    const auto names =
        choose_class_names(options, context, {list, names_in(listed, usual_classes)});
    set_classes(list, names);
    for (std::int64_t label = 0; label < std::ssize(names); ++label) labels_[names[label]] = label;

    for (const Listed& entry : listed) add(entry, find_image(images, entry.id));
    finish(options, context);
  }

 private:
  void add(const Listed& entry, const fs::path& path) {
    ImageRecord image{entry.id, path, entry.file.size};
    complete_size(image);
    for (const VocFile::Object& object : entry.file.objects) {
      const auto label = labels_.find(object.name);
      if (label == labels_.end()) continue;
      const bool small = !test_mode() && least_box_ &&
                         std::min(object.box.width(), object.box.height()) < *least_box_;
      // A test set keeps its flawed boxes, so that scores count the same objects as other tools.
      add_box(
          image, {object.box, label->second, object.difficult || small},
          [&] { return fmt::format("{}:{}", entry.path.string(), object.line); },
          test_mode() ? Unusable::scored : Unusable::dropped);
    }
    const bool has_objects = !image.instances.empty();
    add_image(std::move(image), has_objects);
  }

  std::optional<double> least_box_;
  std::map<std::string, std::int64_t> labels_;
};

}  // namespace

void register_voc_datasets(Registry& registry) {
  registry.add<Dataset, XmlDataset>("mmdet.XMLDataset");
  registry.add<Dataset>("mmdet.VOCDataset",
                        [](const Options& options, const Dataset::Context& context) {
                          return std::make_unique<XmlDataset>(options, context, kPascalClasses);
                        });
}

}  // namespace keel::detection
