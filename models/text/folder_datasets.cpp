// Datasets with a file of annotations for each image.

#include <algorithm>
#include <functional>
#include <map>

#include "models/data/cells.h"
#include "models/image/image_files.h"
#include "models/text/icdar_lines.h"
#include "models/text/parts.h"
#include "models/text/reading.h"
#include "models/text/text_images.h"
#include "runtime/core/text.h"

namespace keel::text {
namespace {

std::vector<Region> read_icdar_file(const fs::path& path, CornerCount count) {
  std::vector<Region> regions;
  for_each_line(path, [&](std::string_view line, std::int64_t number) {
    if (is_empty_row(line)) return;
    regions.push_back(blame(fmt::format("{}:{}", path.string(), number),
                            [&] { return parse_icdar_line(line, count); }));
  });
  return regions;
}

Region read_labelme_shape(JsonReader& reader, JsonReader::Value shape) {
  Polygon corners;
  std::string text;
  std::string type = "polygon";
  reader.members(shape, {"points"}, [&](std::string_view key, JsonReader::Value value) {
    if (key == "points") corners = read_polygon(reader, value);
    if (key == "label") text = read_label(reader, value);
    if (key == "shape_type") type = reader.text(value);
  });
  if (type != "polygon" && type != "rectangle") {
    reader.fail(fmt::format("is a {:.40}, and text needs a polygon or a rectangle", type));
  }
  if (type == "rectangle" && corners.size() == 2) corners = rectangle(corners[0], corners[1]);
  return {corners, text, trim(text) == "###"};
}

std::vector<Region> read_labelme_file(const fs::path& path) {
  std::vector<Region> regions;
  JsonReader reader(path);
  reader.read('{', "a file of LabelMe's", [&](JsonReader::Value root) {
    reader.members(root, {"shapes"}, [&](std::string_view key, JsonReader::Value shapes) {
      if (key != "shapes") return;
      reader.entries(shapes, key, [&](JsonReader::Value shape) {
        regions.push_back(read_labelme_shape(reader, shape));
      });
    });
  });
  return regions;
}

// NAME.jpg goes with gt_NAME or NAME, at the same place in the folder of annotations.
class PairedFiles final : public TextImages {
 public:
  using Reader = std::function<std::vector<Region>(const fs::path&)>;

  PairedFiles(const Options& options, const Context& context, const std::string& ending,
              const Reader& read)
      : TextImages(options, context) {
    const auto own_folder = options.section("data_prefix").find<std::string>("ann_path");
    const fs::path folder = own_folder ? under_root(*own_folder) : image_folder();
    std::map<fs::path, std::string> unused;
    for (const std::string& file : find_files(folder / ".", {ending})) {
      unused[stem_within(folder, file)] = fs::path(file).lexically_normal();
    }
    const std::map<fs::path, std::string> annotations = unused;

    std::vector<std::string> bare;
    for (const std::string& found : find_images(image_folder() / ".")) {
      const std::string image = fs::path(found).lexically_normal();
      const fs::path stem = stem_within(image_folder(), found);
      auto match = annotations.find(stem.parent_path() / ("gt_" + stem.filename().string()));
      if (match == annotations.end()) match = annotations.find(stem);
      if (match == annotations.end()) {
        report({image, "image without a file of annotations, left out"});
        bare.push_back(image);
        continue;
      }
      unused.erase(match->first);
      add_image({.name = image, .regions = read(match->second)});
    }
    if (unused.size() == annotations.size()) {
      options.fail(
          "data_prefix",
          fmt::format("leads to {} images in '{}', and none has a gt_NAME{} or NAME{} in "
                      "'{}'\nSet its img_path and ann_path to the two folders.",
                      bare.size(), image_folder().string(), ending, ending, folder.string()));
    }
    for (const auto& [stem, file] : unused) {
      report({file, "annotations without an image, left out"});
    }
    finish(options, context);
  }

 private:
  static fs::path stem_within(const fs::path& folder, const fs::path& file) {
    return file.lexically_normal()
        .lexically_relative((folder / ".").lexically_normal())
        .replace_extension();
  }
};

}  // namespace

void register_folder_datasets(Registry& registry) {
  registry.add<Dataset>("mmocr.IcdarFolderDataset", [](const Options& options,
                                                       const auto& context) {
    const auto count = options.choice(
        "corners",
        {{"auto", CornerCount::inferred}, {"four", CornerCount::four}, {"all", CornerCount::all}},
        CornerCount::inferred);
    return std::make_unique<PairedFiles>(options, context, ".txt", [=](const fs::path& path) {
      return read_icdar_file(path, count);
    });
  });
  registry.add<Dataset>("mmocr.LabelmeDataset", [](const Options& options, const auto& context) {
    return std::make_unique<PairedFiles>(options, context, ".json", read_labelme_file);
  });
}

}  // namespace keel::text
