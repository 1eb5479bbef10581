// COCO's, YOLO's and Pascal VOC's layouts, as people and their annotation tools leave them.
#include <algorithm>
#include <regex>
#include <set>

#include "models/layouts/layout.h"
#include "models/tasks/detection/data/coco_files.h"
#include "models/tasks/detection/data/yolo_files.h"
#include "models/tasks/detection/detection.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

using detection::CocoFile;
using detection::YoloDescription;

// How many files or names are tried, to see where the rest are or what they hold.
constexpr std::size_t kTried = 200;

template <class T>
std::vector<T> some_of(const std::vector<T>& all) {
  std::vector<T> some;
  const std::size_t count = std::min(all.size(), kTried);
  some.reserve(count);
  for (std::size_t i = 0; i < count; ++i) some.push_back(all[i * all.size() / count]);
  return some;
}

// Exports of boxes often give each box's corners as its polygon.
bool is_more_than_a_box(const Outlines& polygons) {
  if (polygons.size() != 1) return !polygons.empty();
  const auto [low, high] = outline_bounds(polygons);
  return !std::ranges::all_of(polygons[0], [&](Point p) {
    return (p.x == low.x || p.x == high.x) && (p.y == low.y || p.y == high.y);
  });
}

const char* recipe_for(std::size_t outlined, std::size_t objects) {
  return 2 * outlined > objects ? "instances" : "detection";
}

// The folder in which `name` leads to a file of `holder`, if there is one.
std::optional<fs::path> folder_before(fs::path holder, const fs::path& name) {
  for (fs::path rest = name.parent_path(); !rest.empty();
       rest = rest.parent_path(), holder = holder.parent_path()) {
    if (rest.filename().empty() || rest.filename() != holder.filename()) return std::nullopt;
  }
  return holder;
}

Json coco_dataset(const DataFolder& folder, const fs::path& path, const CocoFile& file) {
  std::map<fs::path, int> by_whole_name;
  std::map<fs::path, int> by_last_part;
  for (const CocoFile::Image& image : some_of(file.images)) {
    std::string written = image.file_name;
    std::ranges::replace(written, '\\', '/');
    const fs::path name = fs::path(written).lexically_normal();
    for (const fs::path& holder : folder.folders_with(name.stem())) {
      if (!fs::exists(folder.root() / holder / name.filename())) continue;
      ++by_last_part[holder];
      if (const auto prefix = folder_before(holder, name)) ++by_whole_name[*prefix];
    }
  }
  Json dataset{{"type", "CocoDataset"}, {"ann_file", path.string()}};
  // Label Studio writes the paths that the images have on its server.
  if (by_whole_name.empty()) dataset["ignore_folders"] = true;
  dataset["data_prefix"]["img"] =
      folder.elect(by_whole_name.empty() ? by_last_part : by_whole_name, path).string();
  return dataset;
}

DataDescription read_coco(const DataFolder& folder, const std::vector<fs::path>& files) {
  DataDescription data;
  std::vector<std::string> listed;
  std::set<std::string> used;
  for (const auto& [split, path] : assign_splits(files)) {
    const CocoFile file(folder.root() / path, CocoFile::Masks::read);
    if (split == "test" && file.annotations.empty()) continue;
    data.splits[split] = coco_dataset(folder, path, file);
    std::size_t outlined = 0;
    for (const CocoFile::Annotation& object : file.annotations) {
      if (object.category >= 0) used.insert(file.categories[object.category].name);
      if (object.mask && (object.mask->is_encoded() || is_more_than_a_box(object.mask->polygons)))
        ++outlined;
    }
    if (split != "train") continue;
    data.recipe = recipe_for(outlined, file.annotations.size());
    listed = file.category_names();
  }
  // Roboflow's first category is the project's name, and has no objects.
  if (std::erase_if(listed, [&](const std::string& name) { return !used.contains(name); }) > 0)
    data.classes = listed;
  return data;
}

std::optional<DataLayout> find_coco(const DataFolder& folder) {
  std::vector<fs::path> files = folder.annotations({".json"});
  std::erase_if(files, [&](const fs::path& file) {
    const std::string text = folder.glance_at(file, kMebibyte);
    const auto has = [&](const char* key) { return text.find(key) != std::string::npos; };
    return !folder.is_one_file() && !has(R"("categories")") &&
           !(has(R"("bbox")") && (has(R"("images")") || has(R"("annotations")")));
  });
  // Label Studio's notes.json lists categories alone, and COCO has files of keypoints too.
  const auto is_of_instances = [](const fs::path& file) {
    return file.filename().string().starts_with("instances");
  };
  const bool has_instances = std::ranges::any_of(files, is_of_instances);
  std::erase_if(files, [&](const fs::path& file) {
    return file.filename() == "notes.json" || (has_instances && !is_of_instances(file));
  });
  if (files.empty()) return std::nullopt;
  return DataLayout{"coco", files.front(),
                    [&folder, files](Log& /*log*/) { return read_coco(folder, files); }};
}

const char* yolo_recipe(const YoloDescription& description,
                        const std::vector<std::string>& images) {
  std::size_t objects = 0;
  std::size_t outlined = 0;
  for (const std::string& image : some_of(images)) {
    const fs::path labels = detection::yolo_labels_of(image);
    if (!fs::exists(labels)) continue;
    for (const detection::YoloObject& object :
         detection::read_yolo_labels(labels, {1000, 1000}, description)) {
      ++objects;
      if (is_more_than_a_box(object.polygons)) ++outlined;
    }
  }
  return recipe_for(outlined, objects);
}

DataDescription read_described_yolo(const DataFolder& folder, const fs::path& file, Log& log) {
  const YoloDescription description(folder.root() / file);
  std::vector<fs::path> keys;
  std::ranges::copy_if(description.keys(), std::back_inserter(keys),
                       [](const fs::path& key) { return split_in(key).has_value(); });
  if (keys.empty())
    throw InputError("{}: names no split, such as `train`", (folder.root() / file).string());
  const Named<fs::path> splits = assign_splits(keys);
  const std::vector<std::string> training = description.images(splits.at("train"));
  DataDescription data{yolo_recipe(description, training)};
  for (const auto& [split, key] : splits) {
    try {
      if (split != "train" && description.images(key) == training)
        throw InputError("it is the training set");
      data.splits[split] = {
          {"type", "YOLODataset"}, {"ann_file", file.string()}, {"split", key.string()}};
    } catch (const InputError& error) {
      log.warn("the split '{}' is left out: {}", key.string(), headline_of(error));
    }
  }
  return data;
}

DataDescription read_bare_yolo(const DataFolder& folder, const fs::path& names,
                               const std::vector<fs::path>& places) {
  DataDescription data;
  for (const auto& [split, place] : assign_splits(places)) {
    data.splits[split] = {{"type", "YOLODataset"},
                          {"ann_file", names.string()},
                          {"data_prefix", {{"img", ("." / place).lexically_normal().string()}}}};
    if (split != "train") continue;
    std::vector<std::string> images;
    for (const fs::path& name : folder.images().at(place))
      images.push_back(folder.root() / place / name);
    data.recipe = yolo_recipe(YoloDescription(folder.root() / names), images);
  }
  return data;
}

std::optional<DataLayout> find_yolo(const DataFolder& folder) {
  static const std::regex names_key(
      "(^|[\n\r{,]|\xEF\xBB\xBF|\xFF\xFE) *[\"']?(names|nc)[\"']? *:");
  std::vector<fs::path> files = folder.annotations({".yaml", ".yml"});
  std::erase_if(files, [&](const fs::path& file) {
    return !std::regex_search(folder.glance_at(file, 16384), names_key);
  });
  if (!files.empty()) {
    return DataLayout{
        "yolo", files.front(), [&folder, files](Log& log) {
          if (files.size() == 1) return read_described_yolo(folder, files[0], log);
          throw InputError(
              "both '{}' and '{}' describe a dataset\nGive `trainer init` one of them.",
              files[0].string(), files[1].string());
        }};
  }
  std::vector<fs::path> places;
  for (const auto& [place, names] : folder.images()) {
    const auto is_labelled = [&](const fs::path& name) {
      return fs::exists(detection::yolo_labels_of(folder.root() / place / name));
    };
    if (std::ranges::any_of(some_of(names), is_labelled)) places.push_back(place);
  }
  if (places.empty() || folder.is_one_file()) return std::nullopt;
  return DataLayout{"yolo", places.front(), [&folder, places](Log& /*log*/) {
                      const auto names = folder.named(
                          {"classes.txt", "obj.names", "classes.names", "_darknet.labels"});
                      if (!names.empty()) return read_bare_yolo(folder, names.front(), places);
                      throw InputError(
                          "{}: has labels in YOLO's format, and no names for their classes\nAdd "
                          "classes.txt, with a name on each line.",
                          folder.root().string());
                    }};
}

DataDescription read_voc(const DataFolder& folder,
                         const std::map<fs::path, std::vector<fs::path>>& files) {
  const auto dataset_of = [&](const fs::path& place) {
    std::map<fs::path, int> votes;
    for (const fs::path& file : some_of(files.at(place))) {
      for (const fs::path& holder : folder.folders_with(file.stem())) ++votes[holder];
    }
    // Masks have their images' names too.
    std::erase_if(votes, [](const auto& entry) {
      return entry.first.filename().string().starts_with("Segmentation");
    });
    return Json{{"type", "XMLDataset"},
                {"ann_subdir", place.string()},
                {"img_subdir", folder.elect(votes, place).string()}};
  };
  const auto keys = files | std::views::keys;
  const std::vector<fs::path> places(keys.begin(), keys.end());
  std::vector<fs::path> lists = folder.named(
      {"train.txt", "trainval.txt", "val.txt", "valid.txt", "validation.txt", "test.txt"});
  std::erase_if(lists,
                [](const fs::path& list) { return list.parent_path().filename() != "Main"; });
  const bool is_listed = places.size() == 1 && !lists.empty();
  DataDescription data{"detection"};
  for (const auto& [split, place] : assign_splits(is_listed ? lists : places)) {
    data.splits[split] = dataset_of(is_listed ? places[0] : place);
    if (is_listed) data.splits[split]["ann_file"] = place.string();
  }
  return data;
}

std::optional<DataLayout> find_voc(const DataFolder& folder) {
  static const std::regex root_tag("<annotation[ >\n\r\t]");
  std::map<fs::path, std::vector<fs::path>> files;
  for (const fs::path& file : folder.annotations({".xml"}))
    files[file.parent_path()].push_back(file);
  std::erase_if(files, [&](const auto& entry) {
    return !std::regex_search(folder.glance_at(entry.second.front(), 1024), root_tag);
  });
  if (files.empty()) return std::nullopt;
  return DataLayout{"voc", files.begin()->second.front(),
                    [&folder, files](Log& /*log*/) { return read_voc(folder, files); }};
}

}  // namespace

std::vector<std::optional<DataLayout>> find_box_layouts(const DataFolder& folder) {
  return {find_coco(folder), find_yolo(folder), find_voc(folder)};
}

}  // namespace keel
