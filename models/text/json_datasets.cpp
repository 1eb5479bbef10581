// Datasets whose annotations are one file of JSON.

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "models/text/lmdb_labels.h"
#include "models/text/parts.h"
#include "models/text/reading.h"
#include "models/text/text_images.h"
#include "runtime/core/text.h"

namespace keel::text {
namespace {

using Value = JsonReader::Value;

// The formats differ in their names for the same things, and none gives one name two meanings.
class JsonImages : public TextImages {
 protected:
  using TextImages::TextImages;

  // Returns whether the member is one of a region's.
  static bool read_member(JsonReader& reader, std::string_view key, Value value, Region& region) {
    if (key == "text") {
      region.text = read_label(reader, value);
    } else if (key == "iscrowd") {
      region.ignored |= reader.number(value) != 0;
    } else if (key == "polygon" || key == "box") {
      region.polygon = read_polygon(reader, value);
    } else if (key == "segmentation") {
      reader.entries(value, key, [&](Value piece) {
        if (region.polygon.empty()) {
          region.polygon = read_polygon(reader, piece);
        } else {
          ++region.pieces_left_out;
        }
      });
    } else {
      return false;
    }
    return true;
  }

  // `bbox` stands in for a missing polygon. COCO's has a width and a height, and MMOCR's two
  // corners.
  enum class Bbox : std::uint8_t { corners, extent };

  // What an annotation in COCO's format has beside its region.
  struct CocoFacts {
    std::optional<JsonId> image;
    std::optional<JsonId> category;
    // As MMDetection judges it: not marked `ignore`, with an area, and with sides of a pixel.
    bool is_valid = true;

    void read(JsonReader& reader, std::string_view key, Value value) {
      if (key == "image_id") image = reader.id(value);
      if (key == "category_id") category = reader.id(value);
      if (key == "area" && reader.number(value) <= 0) is_valid = false;
    }
  };

  static Region read_region(JsonReader& reader, Value object, Bbox form,
                            CocoFacts* facts = nullptr) {
    Region region;
    std::array<double, 4> box{};
    bool has_box = false;
    reader.members(object, {}, [&](std::string_view key, Value value) {
      if (key == "ignore" && reader.number(value) != 0) {
        region.ignored = true;
        if (facts) facts->is_valid = false;
      }
      if (read_member(reader, key, value, region)) return;
      if (key == "bbox") has_box = reader.numbers(value, box);
      if (facts) facts->read(reader, key, value);
    });
    if (facts && has_box && std::min(box[2], box[3]) < 1) facts->is_valid = false;
    if (region.polygon.empty() && has_box) {
      const Point origin = form == Bbox::extent ? Point{box[0], box[1]} : Point{0, 0};
      region.polygon = rectangle({box[0], box[1]}, {origin.x + box[2], origin.y + box[3]});
    }
    if (region.polygon.empty() && form == Bbox::extent) reader.fail("has no polygon and no bbox");
    return region;
  }

  TextImage read_image(JsonReader& reader, Value object, std::string_view name_key, Bbox form,
                       JsonId* id = nullptr) const {
    TextImage image;
    reader.members(object, {name_key}, [&](std::string_view key, Value value) {
      if (key == name_key) {
        image.name = locate(reader.text(value));
      } else if (key == "height" || key == "width") {
        (key == "height" ? image.size.height : image.size.width) = read_side(reader, value);
      } else if (key == "instances" || key == "annotations") {
        reader.entries(value, key, [&](Value entry) {
          image.regions.push_back(read_region(reader, entry, form));
        });
      } else if (key == "id" && id) {
        *id = reader.id(value);
      }
    });
    return image;
  }
};

// MMOCR 1.x's own format, for detection and for recognition.
class OcrDataset final : public JsonImages {
 public:
  OcrDataset(const Options& options, const Context& context) : JsonImages(options, context) {
    JsonReader reader(annotation_file(options));
    reader.read('{', "a JSON object with a data_list", [&](Value root) {
      reader.members(root, {"data_list"}, [&](std::string_view key, Value list) {
        if (key != "data_list") return;
        reader.entries(list, key, [&](Value entry) {
          add_image(read_image(reader, entry, "img_path", Bbox::corners));
        });
      });
    });
    finish(options, context);
  }
};

// An image on each line: MMOCR 0.x's lists, and WildReceipt.
class JsonLinesDataset final : public JsonImages {
 public:
  JsonLinesDataset(const Options& options, const Context& context) : JsonImages(options, context) {
    const fs::path path = annotation_file(options);
    if (options.one_of("file_format", {"txt", "lmdb"}) == "lmdb") {
      for_each_label(*open_lmdb(path), path, [&](const std::string& key, const std::string& line) {
        add_line(line, path / key, 1);
      });
    } else {
      for_each_line(
          path, [&](std::string_view line, std::int64_t number) { add_line(line, path, number); });
    }
    finish(options, context);
  }

 private:
  void add_line(std::string_view line, const fs::path& path, std::int64_t number) {
    JsonReader reader(line, path, number);
    reader.read('{', "a JSON object", [&](Value root) {
      add_image(read_image(reader, root, "file_name", Bbox::extent));
    });
  }
};

// COCO's format, where every category is text unless `categories` names those that are.
class IcdarDataset final : public JsonImages {
 public:
  IcdarDataset(const Options& options, const Context& context) : JsonImages(options, context) {
    const fs::path path = annotation_file(options);
    JsonReader reader(path);
    reader.read('{', "a JSON object in COCO's format", [&](Value root) {
      reader.members(root, {"images"}, [&](std::string_view key, Value list) {
        if (key == "images") {
          reader.entries(list, key, [&](Value item) { list_image(reader, item); });
        }
        if (key == "annotations") {
          reader.entries(list, key, [&](Value item) { list_region(reader, item); });
        }
        if (key == "categories" && options.has(key)) {
          reader.entries(list, key, [&](Value item) { list_category(reader, item); });
        }
      });
    });
    auto by_image = chosen_regions(options, path);
    for (auto& [id, image] : listed_) {
      if (auto regions = by_image.extract(id)) image.regions = std::move(regions.mapped());
      add_image(std::move(image));
    }
    for (const auto& [id, regions] : by_image) {
      report({path, "annotations of an image that is not listed, dropped", to_text(id)});
    }
    finish(options, context);
  }

 private:
  void list_image(JsonReader& reader, Value object) {
    JsonId id;
    TextImage image = read_image(reader, object, "file_name", Bbox::extent, &id);
    if (!ids_.insert(id).second) reader.fail(fmt::format("repeats the id {}", to_text(id)));
    listed_.emplace_back(std::move(id), std::move(image));
  }

  void list_region(JsonReader& reader, Value object) {
    CocoFacts facts;
    Region region = read_region(reader, object, Bbox::extent, &facts);
    if (!facts.image) reader.fail("has no \"image_id\"");
    regions_.emplace_back(std::move(facts), std::move(region));
  }

  void list_category(JsonReader& reader, Value object) {
    JsonId id;
    std::string name;
    reader.members(object, {"id", "name"}, [&](std::string_view key, Value value) {
      if (key == "id") id = reader.id(value);
      if (key == "name") name = reader.text(value);
    });
    categories_.emplace(std::move(name), std::move(id));
  }

  // The ids of `categories`, or nothing if every category counts.
  std::optional<std::set<JsonId>> chosen_categories(const Options& options,
                                                    const fs::path& path) const {
    if (!options.has("categories")) return std::nullopt;
    const auto names = options.one_or_many<std::string>("categories");
    std::set<JsonId> chosen;
    std::vector<std::string> others;
    for (const auto& [name, id] : categories_) {
      if (std::ranges::count(names, name) > 0) chosen.insert(id);
      others.push_back(name);
    }
    if (chosen.empty()) {
      options.fail("categories", fmt::format("is {}, and {} has none of them\nIt has: {}", names,
                                             path.string(), abridged(others)));
    }
    return chosen;
  }

  std::map<JsonId, std::vector<Region>> chosen_regions(const Options& options,
                                                       const fs::path& path) {
    const auto categories = chosen_categories(options, path);
    const bool valid_only = options.get_or("valid_only", false);
    std::map<JsonId, std::vector<Region>> by_image;
    for (auto& [facts, region] : std::exchange(regions_, {})) {
      if (categories && !(facts.category && categories->contains(*facts.category))) {
        report({path, "annotation of another category, dropped", to_text(*facts.image)});
      } else if (valid_only && !facts.is_valid) {
        report({path, "annotation that is marked ignore or is too thin, dropped",
                to_text(*facts.image)});
      } else {
        by_image[*facts.image].push_back(std::move(region));
      }
    }
    return by_image;
  }

  std::vector<std::pair<JsonId, TextImage>> listed_;
  std::set<JsonId> ids_;
  std::vector<std::pair<CocoFacts, Region>> regions_;
  std::multimap<std::string, JsonId> categories_;
};

}  // namespace

void register_json_datasets(Registry& registry) {
  registry.add<Dataset, OcrDataset>("mmocr.OCRDataset");
  registry.add<Dataset, IcdarDataset>("mmocr.IcdarDataset");
  registry.add<Dataset, JsonLinesDataset>("mmocr.TextDetDataset");
  registry.add<Dataset, JsonLinesDataset>("mmocr.WildReceiptDataset");
}

}  // namespace keel::text
