#include "models/tasks/detection/metrics/ground_truth.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "models/tasks/detection/data/coco_conventions.h"
#include "runtime/core/text.h"

namespace keel::detection {
namespace {

Json to_json(const Id& id) {
  return std::visit([](const auto& value) { return Json(value); }, id);
}

// The id in its other type: 7 for "7", and "7" for 7.
Id respelt(const Id& id) {
  const auto* text = std::get_if<std::string>(&id);
  if (!text) return to_text(id);
  const auto number = parse_number<std::int64_t>(*text);
  return number ? Id(*number) : id;
}

Json to_json(const Segmentation& mask) {
  return {{"size", {mask.size.height, mask.size.width}}, {"counts", mask.counts}};
}

}  // namespace

GroundTruth::GroundTruth(const Metric::Context& context, CocoFile::Masks masks)
    : source_("the dataset"), masks_(masks), class_names_(context.classes.names) {
  const std::vector<const ImageRecord*> records = number_images(*context.dataset);
  for (std::int32_t image = 0; image < std::ssize(records); ++image) {
    for (const Instance& instance : records[image]->instances) {
      const CocoBox box = CocoBox::from(instance.box);
      objects_.push_back(
          {image, static_cast<std::int32_t>(instance.label), box, box.area(), instance.ignored,
           masks == CocoFile::Masks::read ? encoded(instance.mask, image) : nullptr});
    }
  }
  if (masks == CocoFile::Masks::read && !records.front()->has_masks) {
    throw InputError(
        "the metric segm needs masks, and the dataset has read none\nGive the metric an ann_file, "
        "or add "
        "LoadAnnotations with with_mask to the dataset's pipeline.");
  }
  check_masks(context.log);
  const auto ids = image_record(context.dataset->record(0)).category_ids;
  category_ids_.assign(ids.begin(), ids.end());
  for (std::int32_t label = 0; label < std::ssize(ids); ++label) {
    if (ids[label]) labels_[*ids[label]] = label;
  }
}

GroundTruth::GroundTruth(const fs::path& path, const Metric::Context& context,
                         CocoFile::Masks masks)
    : source_(path), masks_(masks) {
  const CocoFile file(path, masks);
  if (file.images.empty()) throw InputError("{}: lists no images", source_);
  class_names_ = context.dataset ? context.classes.names : file.category_names();
  category_ids_ = file.category_ids(class_names_);
  const std::vector<std::int32_t> labels = file.labels(class_names_);
  for (std::size_t i = 0; i < labels.size(); ++i) labels_[file.categories[i].id] = labels[i];

  if (context.dataset) {
    check_images(file, number_images(*context.dataset));
    check_classes(file, labels);
  } else {
    std::map<Id, Size> sorted;
    for (const CocoFile::Image& image : file.images) sorted.emplace(image.id, image.size);
    for (const auto& [id, size] : sorted) add_image(id, size);
  }
  if (images_.size() < file.images.size()) {
    context.log.info("{}: only the dataset's {} of its {} images are scored", source_,
                     images_.size(), file.images.size());
  }

  for (const CocoFile::Image& image : file.images) by_id_.try_emplace(image.id, kLeftOut);
  std::int64_t unusable = 0;
  for (const CocoFile::Annotation& annotation : file.annotations) {
    const auto& box = annotation.box;
    if (annotation.image < 0 || annotation.category < 0 || !box || !box->is_finite()) {
      ++unusable;
      continue;
    }
    const std::int32_t image = by_id_.at(file.images[annotation.image].id);
    if (image == kLeftOut || labels[annotation.category] == kLeftOut) continue;
    objects_.push_back({image, labels[annotation.category], *box,
                        annotation.area.value_or(box->area()), annotation.crowd});
    if (!annotation.mask) continue;
    blame(fmt::format("{}: annotations[{}]", source_, &annotation - file.annotations.data()),
          [&] { objects_.back().mask = encoded(annotation.mask, image); });
  }
  check_masks(context.log);
  if (unusable > 0) {
    context.log.warn(
        "{}: {} annotations lack a finite box, an image or a category, and are not scored", source_,
        unusable);
  }
}

std::vector<const ImageRecord*> GroundTruth::number_images(const Dataset& dataset) {
  std::vector<const ImageRecord*> records;
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const ImageRecord* record = &image_record(dataset.record(i));
    if (by_record_.try_emplace(record).second) records.push_back(record);
  }
  std::ranges::stable_sort(records, {}, &ImageRecord::id);
  for (const ImageRecord* record : records)
    by_record_[record] = add_image(record->id, record->size);
  return records;
}

void GroundTruth::check_masks(Log& log) const {
  if (masks_ == CocoFile::Masks::skipped) return;
  const auto missing = std::ranges::count(objects_, nullptr, &Object::mask);
  if (missing == 0) return;
  if (missing == std::ssize(objects_))
    throw InputError("{}: has no masks for the metric segm to score against", source_);
  log.warn("{}: {} objects have no mask, so segm ignores what is found in their boxes", source_,
           missing);
}

std::shared_ptr<const Segmentation> GroundTruth::encoded(std::shared_ptr<const Segmentation> mask,
                                                         std::int32_t image) const {
  const Size size = sizes_[image];
  const bool is_known = size.height > 0 && size.width > 0;
  if (!mask || (mask->is_encoded() && (!is_known || mask->size == size))) return mask;
  if (mask->is_encoded()) {
    throw InputError("has a mask of {} x {}, and image {} of {} is {} x {}", mask->size.width,
                     mask->size.height, to_text(images_[image]), source_, size.width, size.height);
  }
  if (!is_known)
    throw InputError("has polygons, and {} gives no size for image {}", source_,
                     to_text(images_[image]));
  return std::make_shared<const Segmentation>(Segmentation::encoding(mask->mask(size), size));
}

std::vector<Object> GroundTruth::masked_objects() const {
  std::vector<Object> objects = objects_;
  for (Object& object : objects) {
    if (object.mask) continue;
    const auto [left, top, right, bottom] = object.box.corners().clipped(sizes_[object.image]);
    object.mask = encoded(std::make_shared<const Segmentation>(Outlines{
                              {{left, top}, {right, top}, {right, bottom}, {left, bottom}}}),
                          object.image);
    object.ignored = true;
  }
  return objects;
}

std::int32_t GroundTruth::add_image(const Id& id, Size size) {
  const auto image = static_cast<std::int32_t>(images_.size());
  sizes_.push_back(size);
  images_.push_back(id);
  const auto [entry, added] = by_id_.try_emplace(id, image);
  if (!added) entry->second = kAmbiguous;
  return image;
}

void GroundTruth::check_images(const CocoFile& file,
                               const std::vector<const ImageRecord*>& records) const {
  std::unordered_map<Id, const CocoFile::Image*> listed;
  for (const CocoFile::Image& image : file.images) listed[image.id] = &image;
  for (const ImageRecord* record : records) {
    const auto entry = listed.find(record->id);
    std::string problem;
    if (entry == listed.end()) {
      problem = "is not in this file";
    } else if (by_id_.at(record->id) == kAmbiguous) {
      problem = "is also another's";
    } else if (const fs::path name = locate_listed({}, entry->second->file_name);
               !name.empty() && name.stem() != fs::path(record->name).stem()) {
      problem = "is here that of " + name.string();
    } else {
      continue;
    }
    throw InputError(
        "{}: the id {} of the dataset's {} {}\nGive the metric the dataset's ann_file, or none.",
        source_, to_text(record->id), record->name, problem);
  }
}

void GroundTruth::check_classes(const CocoFile& file,
                                const std::vector<std::int32_t>& labels) const {
  const auto unused = std::ranges::count(labels, kLeftOut);
  const std::string lists =
      fmt::format("The dataset: {}\nThis file: {}", abridged(class_names_, 100),
                  abridged(file.category_names(), 100));
  if (unused == std::ssize(labels)) {
    throw InputError("{}: has none of the dataset's classes\n{}", source_, lists);
  }
  if (unused > 0 && std::ranges::any_of(category_ids_, std::logical_not())) {
    throw InputError(
        "{}: lacks some of the dataset's classes, and has others\n{}\nGive the metric the "
        "dataset's ann_file, or none.",
        source_, lists);
  }
}

std::int32_t GroundTruth::image_of(const std::any& record) const {
  return by_record_.at(&image_record(record));
}

std::int32_t GroundTruth::image_of(const CocoResult& result, const fs::path& path,
                                   std::ptrdiff_t number) const {
  const auto image = by_id_.find(result.image);
  const bool is_absent = image == by_id_.end();
  if (!is_absent && image->second != kAmbiguous) return image->second;
  const Id other = respelt(result.image);
  throw InputError("{}: results[{}] has the image_id {}, which {} {}\n{}", path.string(), number,
                   to_text(result.image), source_, is_absent ? "lacks" : "has twice",
                   is_absent && by_id_.contains(other)
                       ? fmt::format("It has {}: write ids as it does.", to_text(other))
                       : "Score against the annotations of the images that were predicted.");
}

std::vector<Detection> GroundTruth::read_results(const fs::path& path, Log& log) const {
  const std::vector<CocoResult> results = read_coco_results(path, masks_);
  std::vector<Detection> detections;
  detections.reserve(results.size());
  std::set<std::string> unknown;
  std::set<Id> used;
  std::size_t strays = 0;
  for (const CocoResult& result : results) {
    const std::int32_t image = image_of(result, path, &result - results.data());
    used.insert(result.category);
    const auto label = labels_.find(result.category);
    if (label == labels_.end()) {
      unknown.insert(to_text(result.category));
      ++strays;
    } else if (image != kLeftOut && label->second != kLeftOut) {
      try {
        detections.push_back(
            {image, label->second, result.box, result.score, encoded(result.mask, image)});
      } catch (const InputError& error) {
        throw InputError("{}: results[{}] {}", path.string(), &result - results.data(),
                         error.what());
      }
    }
  }
  if (strays == 0) return detections;

  std::vector<std::string> known;
  for (const auto& id : category_ids_) {
    if (id) known.push_back(to_text(*id));
  }
  const std::string problem =
      fmt::format("{}: {} of {} detections have a category_id that {} lacks: {}\nIts ids are: {}",
                  path.string(), strays, results.size(), source_,
                  abridged({unknown.begin(), unknown.end()}), abridged(known));
  const auto ids = labels_ | std::views::keys;
  const std::string cause = explain_foreign_ids(used, {ids.begin(), ids.end()});
  if (strays == results.size() || !cause.empty()) {
    throw InputError("{}\n{}", problem, cause.empty() ? "Write the annotations' own ids." : cause);
  }
  log.warn("{}\nThey are of classes that are not scored.", problem);
  return detections;
}

std::string GroundTruth::format_results(const std::vector<Detection>& detections,
                                        bool with_masks) const {
  std::string text = "[";
  for (const auto& [image, label, box, score, mask] : detections) {
    if (!category_ids_[label]) continue;
    fmt::format_to(
        std::back_inserter(text),
        R"({}{{"image_id": {}, "category_id": {}, "bbox": [{}, {}, {}, {}], "score": {}{}}})",
        text.size() == 1 ? "\n" : ",\n", to_text(images_[image]), to_text(*category_ids_[label]),
        box.left, box.top, box.width, box.height, score,
        with_masks ? R"(, "segmentation": )" + to_json(*mask).dump() : "");
  }
  return text + "\n]\n";
}

std::string GroundTruth::format() const {
  Json file{{"info", Json::object()},
            {"images", Json::array()},
            {"categories", Json::array()},
            {"annotations", Json::array()}};
  for (std::size_t i = 0; i < images_.size(); ++i) {
    file["images"].push_back(
        {{"id", to_json(images_[i])}, {"height", sizes_[i].height}, {"width", sizes_[i].width}});
  }
  for (std::size_t label = 0; label < category_ids_.size(); ++label) {
    if (!category_ids_[label]) continue;
    file["categories"].push_back(
        {{"id", to_json(*category_ids_[label])}, {"name", class_names_[label]}});
  }
  Json& annotations = file["annotations"];
  for (const auto& [image, label, box, area, ignored, mask] : objects_) {
    if (!category_ids_[label]) continue;
    annotations.push_back({{"id", annotations.size() + 1},
                           {"image_id", to_json(images_[image])},
                           {"category_id", to_json(*category_ids_[label])},
                           {"bbox", {box.left, box.top, box.width, box.height}},
                           {"area", area},
                           {"iscrowd", ignored ? 1 : 0}});
    if (mask) annotations.back()["segmentation"] = to_json(*mask);
  }
  return json_text(file) + "\n";
}

}  // namespace keel::detection
