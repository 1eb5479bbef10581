#include "models/tasks/detection/data/coco_files.h"

#include <array>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "models/data/json_reader.h"
#include "models/tasks/detection/data/coco_conventions.h"
#include "models/tasks/detection/data/coco_masks.h"
#include "runtime/core/text.h"

namespace keel::detection {
namespace {

using Value = JsonReader::Value;

// Maps ids to positions in a list, which may come later in the file than the annotations that use
// it.
class Positions {
 public:
  /// Returns a token for the id, which `resolve` later turns into a position.
  std::int32_t mention(Id id) {
    const auto [entry, added] =
        tokens_.try_emplace(std::move(id), static_cast<std::int32_t>(positions_.size()));
    if (added) positions_.push_back(-1);
    return entry->second;
  }

  void define(const Id& id, JsonReader& json) {
    std::int32_t& position = positions_[mention(id)];
    if (position >= 0) {
      json.fail(fmt::format("has the id {}, and so has entry {}\nGive each its own id.",
                            to_text(id), position));
    }
    position = defined_++;
  }

  std::int32_t resolve(std::int32_t token) const { return positions_[token]; }

  /// Throws InputError if most of the annotations' ids are unknown or, with `may_be_shifted`, if
  /// they seem to follow another numbering. `what` describes an unknown id in the message.
  void check(const std::vector<CocoFile::Annotation>& annotations,
             std::int32_t CocoFile::Annotation::* token, const std::string& what,
             bool may_be_shifted) const {
    std::vector<std::size_t> uses(positions_.size());
    for (const CocoFile::Annotation& annotation : annotations) ++uses[annotation.*token];
    std::set<Id> used;
    std::set<Id> defined;
    std::size_t strays = 0;
    for (const auto& [id, own] : tokens_) {
      if (uses[own] > 0) used.insert(id);
      if (positions_[own] >= 0) defined.insert(id);
      if (positions_[own] < 0) strays += uses[own];
    }
    if (strays == 0) return;
    const std::string cause = may_be_shifted ? explain_foreign_ids(used, defined) : "";
    if (cause.empty() && 2 * strays <= annotations.size()) return;
    const auto list = [](const std::set<Id>& ids) {
      std::vector<std::string> texts(ids.size());
      std::ranges::transform(ids, texts.begin(), [](const Id& id) { return to_text(id); });
      return abridged(texts);
    };
    throw InputError(
        "{} of its {} annotations have {}\nThe annotations use: {}\nThe list has: {}{}{}", strays,
        annotations.size(), what, list(used), list(defined), cause.empty() ? "" : "\n", cause);
  }

 private:
  std::unordered_map<Id, std::int32_t> tokens_;
  std::vector<std::int32_t> positions_;
  std::int32_t defined_ = 0;
};

std::optional<CocoBox> read_box(JsonReader& json, Value value) {
  std::array<double, 4> numbers{};
  if (!json.numbers(value, numbers)) return std::nullopt;
  return CocoBox{numbers[0], numbers[1], numbers[2], numbers[3]};
}

std::int64_t read_side(JsonReader& json, Value value) {
  const double side = json.number(value);
  if (side == -1) return 0;  // Some converters' mark for a size that they do not know.
  if (std::isnan(side) || side < 0 || side > kMaxPixels) {
    json.fail(fmt::format("cannot be {} pixels", side));
  }
  return std::lround(side);
}

CocoFile::Image read_image(JsonReader& json, Value entry) {
  CocoFile::Image image;
  json.members(entry, {"id"}, [&](std::string_view key, Value value) {
    if (key == "id") image.id = json.id(value);
    if (key == "file_name") image.file_name = json.text(value);
    if (key == "height") image.size.height = read_side(json, value);
    if (key == "width") image.size.width = read_side(json, value);
  });
  return image;
}

CocoFile::Category read_category(JsonReader& json, Value entry) {
  CocoFile::Category category;
  json.members(entry, {"id"}, [&](std::string_view key, Value value) {
    if (key == "id") category.id = json.id(value);
    if (key == "name") category.name = printable(json.text(value));
  });
  if (category.name.empty()) category.name = to_text(category.id);
  return category;
}

CocoFile::Annotation read_annotation(JsonReader& json, Value entry, Positions& images,
                                     Positions& categories, CocoFile::Masks masks) {
  CocoFile::Annotation annotation;
  json.members(entry, {"image_id", "category_id"}, [&](std::string_view key, Value value) {
    if (key == "image_id") annotation.image = images.mention(json.id(value));
    if (key == "category_id") annotation.category = categories.mention(json.id(value));
    if (key == "bbox") annotation.box = read_box(json, value);
    if (key == "area") annotation.area = json.number(value);
    if (key == "iscrowd") annotation.crowd = json.number(value) != 0;
    if (key == "ignore") annotation.ignore = json.number(value) != 0;
    if (key != "segmentation" || masks == CocoFile::Masks::skipped) return;
    auto [mask, flaw] = read_segmentation(json, value);
    annotation.mask = std::move(mask);
    annotation.polygon_flaw = flaw;
  });
  if (!annotation.box && annotation.mask)
    annotation.box = CocoBox::from(Corners::around(*annotation.mask));
  return annotation;
}

CocoResult read_result(JsonReader& json, Value entry, CocoFile::Masks masks) {
  CocoResult result{};
  std::optional<CocoBox> box;
  json.members(entry, {"image_id", "category_id", "score"}, [&](std::string_view key, Value value) {
    if (key == "image_id") result.image = json.id(value);
    if (key == "category_id") result.category = json.id(value);
    if (key == "score") result.score = json.number(value);
    if (key == "bbox") box = read_box(json, value);
    if (key != "segmentation" || (box && masks == CocoFile::Masks::skipped)) return;
    auto [mask, flaw] = read_segmentation(json, value);
    if (flaw) json.fail(fmt::format("has a {}", flaw));
    result.mask = std::move(mask);
  });
  if (!box && !result.mask) json.fail(R"(has no "bbox", and no "segmentation")");
  result.box = box ? *box : CocoBox::from(Corners::around(*result.mask));
  if (masks == CocoFile::Masks::skipped) result.mask = nullptr;
  if (!result.box.is_finite() || !std::isfinite(result.score)) {
    json.fail("has a box or a score that is not finite");
  }
  return result;
}

}  // namespace

bool CocoBox::is_finite() const { return std::isfinite(left + top + width + height); }

CocoFile::CocoFile(const fs::path& path, Masks masks) {
  JsonReader json(path);
  Positions image_positions;
  Positions category_positions;
  const auto read_list = [&](std::string_view key, Value list) {
    if (key == "images") {
      json.entries(list, key, [&](Value entry) {
        image_positions.define(images.emplace_back(read_image(json, entry)).id, json);
      });
    } else if (key == "categories") {
      json.entries(list, key, [&](Value entry) {
        category_positions.define(categories.emplace_back(read_category(json, entry)).id, json);
      });
    } else if (key == "annotations") {
      json.entries(list, key, [&](Value entry) {
        annotations.push_back(
            read_annotation(json, entry, image_positions, category_positions, masks));
      });
    }
  };
  json.read('{', R"(a COCO annotation file, which is a JSON object with "images" in it)",
            [&](Value root) { json.members(root, {"images", "categories"}, read_list); });

  blame(path.string(), [&] {
    image_positions.check(annotations, &Annotation::image,
                          "an image_id that is not among the images", false);
    category_positions.check(annotations, &Annotation::category,
                             "a category_id that is not among the categories", true);
  });
  for (Annotation& annotation : annotations) {
    annotation.image = image_positions.resolve(annotation.image);
    annotation.category = category_positions.resolve(annotation.category);
  }
  refuse_foreign_boxes(*this, path);
}

std::vector<std::string> CocoFile::category_names() const {
  std::vector<std::string> names;
  std::unordered_set<std::string_view> seen;
  for (const Category& category : categories) {
    if (seen.insert(category.name).second) names.push_back(category.name);
  }
  return names;
}

std::vector<std::int32_t> CocoFile::labels(const std::vector<std::string>& class_names) const {
  std::unordered_map<std::string_view, std::int32_t> by_name;
  for (std::int32_t i = 0; i < std::ssize(class_names); ++i) by_name.emplace(class_names[i], i);
  std::vector<std::int32_t> result;
  result.reserve(categories.size());
  for (const Category& category : categories) {
    const auto entry = by_name.find(category.name);
    result.push_back(entry == by_name.end() ? -1 : entry->second);
  }
  return result;
}

std::vector<std::optional<Id>> CocoFile::category_ids(
    const std::vector<std::string>& class_names) const {
  std::vector<std::int64_t> uses(categories.size());
  for (const Annotation& annotation : annotations) {
    if (annotation.category >= 0) ++uses[annotation.category];
  }
  const std::vector<std::int32_t> label_of = labels(class_names);
  std::vector<std::optional<Id>> ids(class_names.size());
  std::vector<std::int64_t> most(class_names.size(), -1);
  for (std::size_t i = 0; i < categories.size(); ++i) {
    if (label_of[i] < 0 || uses[i] <= most[label_of[i]]) continue;
    most[label_of[i]] = uses[i];
    ids[label_of[i]] = categories[i].id;
  }
  return ids;
}

std::vector<CocoResult> read_coco_results(const fs::path& path, CocoFile::Masks masks) {
  JsonReader json(path);
  std::vector<CocoResult> results;
  json.read('[', "a COCO result file, which is a JSON list of detections", [&](Value root) {
    json.entries(root, "results",
                 [&](Value entry) { results.push_back(read_result(json, entry, masks)); });
  });
  return results;
}

}  // namespace keel::detection
