// Datasets whose annotations are one file of JSON.

#include <array>
#include <map>
#include <set>

#include "models/text/parts.h"
#include "models/text/reading.h"
#include "models/text/text_images.h"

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
    } else if (key == "ignore" || key == "iscrowd") {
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

  static Region read_region(JsonReader& reader, Value object, Bbox form,
                            std::optional<JsonId>* image = nullptr) {
    Region region;
    std::array<double, 4> box{};
    bool has_box = false;
    reader.members(object, {}, [&](std::string_view key, Value value) {
      if (read_member(reader, key, value, region)) return;
      if (key == "bbox") has_box = reader.numbers(value, box);
      if (key == "image_id" && image) *image = reader.id(value);
    });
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
    for_each_line(path, [&](std::string_view line, std::int64_t number) {
      JsonReader reader(line, path, number);
      reader.read('{', "a JSON object", [&](Value root) {
        add_image(read_image(reader, root, "file_name", Bbox::extent));
      });
    });
    finish(options, context);
  }
};

// COCO's format, where every category is text.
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
      });
    });
    for (auto& [id, image] : listed_) {
      if (auto regions = regions_.extract(id)) image.regions = std::move(regions.mapped());
      add_image(std::move(image));
    }
    for (const auto& [id, regions] : regions_) {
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
    std::optional<JsonId> image;
    Region region = read_region(reader, object, Bbox::extent, &image);
    if (!image) reader.fail("has no \"image_id\"");
    regions_[*image].push_back(std::move(region));
  }

  std::vector<std::pair<JsonId, TextImage>> listed_;
  std::set<JsonId> ids_;
  std::map<JsonId, std::vector<Region>> regions_;
};

}  // namespace

void register_json_datasets(Registry& registry) {
  registry.add<Dataset, OcrDataset>("mmocr.OCRDataset");
  registry.add<Dataset, IcdarDataset>("mmocr.IcdarDataset");
  registry.add<Dataset, JsonLinesDataset>("mmocr.TextDetDataset");
  registry.add<Dataset, JsonLinesDataset>("mmocr.WildReceiptDataset");
}

}  // namespace keel::text
