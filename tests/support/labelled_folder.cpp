#include "tests/support/labelled_folder.h"

#include "runtime/core/random.h"
#include "tests/support/mask_png.h"

namespace keel {

Scene::Scene(int own_number) : number(own_number), label(own_number % 2) {
  Random random{RandomKey(number)};
  width = 16 + static_cast<int>(random.below(16));
  height = 16 + static_cast<int>(random.below(12));
  left = 2 + static_cast<int>(random.below(kWidth - width - 4));
  top = 2 + static_cast<int>(random.below(kHeight - height - 4));
}

std::string Scene::image() const {
  return mask({40 + number % 23, 50, 60, 220, 40, 40, 40, 220, 40});
}

std::string Scene::mask(const std::vector<int>& values) const {
  const std::ptrdiff_t each = std::ssize(values) / 3;
  std::vector<int> pixels;
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const bool is_inside = x >= left && x < left + width && y >= top && y < top + height;
      const auto own = values.begin() + (is_inside ? 1 + label : 0) * each;
      pixels.insert(pixels.end(), own, own + each);
    }
  }
  return png_of_values(pixels, kWidth, {.rgb = each == 3});
}

std::string Scene::yolo_line() const {
  return fmt::format("{} {} {} {} {}\n", label, (left + width / 2.0) / kWidth,
                     (top + height / 2.0) / kHeight, 1.0 * width / kWidth, 1.0 * height / kHeight);
}

std::string Scene::voc_file() const {
  return fmt::format(
      "<annotation><size><width>{}</width><height>{}</height></size><object><name>{}</name><bndbox>"
      "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object></annotation>",
      kWidth, kHeight, class_name(label), left + 1, top + 1, left + width + 1, top + height + 1);
}

std::vector<Scene> scenes(int first, int end) {
  std::vector<Scene> all;
  for (int number = first; number < end; ++number) all.emplace_back(number);
  return all;
}

Json coco_file(const std::vector<Scene>& all, const std::string& prefix, bool has_outlines) {
  Json file{{"categories", {{{"id", 1}, {"name", "red"}}, {{"id", 2}, {"name", "green"}}}}};
  for (const auto& [number, label, left, top, width, height] : all) {
    file["images"].push_back({{"id", 100 + number},
                              {"file_name", prefix + Scene(number).name()},
                              {"width", Scene::kWidth},
                              {"height", Scene::kHeight}});
    const int right = left + width;
    const int bottom = top + height;
    const Json corners =
        has_outlines ? Json{left + 2, top, right, top, right, bottom, left, bottom, left, top + 2}
                     : Json{left, top, right, top, right, bottom, left, bottom};
    file["annotations"].push_back({{"id", number + 1},
                                   {"image_id", 100 + number},
                                   {"category_id", label + 1},
                                   {"bbox", {left, top, width, height}},
                                   {"area", width * height},
                                   {"segmentation", Json::array({corners})}});
  }
  return file;
}

void write_images(const Scratch& scratch, const fs::path& folder, const std::vector<Scene>& all) {
  for (const Scene& scene : all) scratch.write(folder / scene.name(), scene.image());
}

}  // namespace keel
