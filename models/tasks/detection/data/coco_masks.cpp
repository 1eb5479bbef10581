#include "models/tasks/detection/data/coco_masks.h"

#include <array>
#include <cmath>

namespace keel::detection {
namespace {

bool is_json_list(JsonReader::Value& value) {
  return value.type().value() == simdjson::ondemand::json_type::array;
}

// COCO's form is a list of polygons. Some tools write one polygon alone, as numbers or as points.
ReadMask read_polygons(JsonReader& json, JsonReader::Value list) {
  std::vector<std::vector<double>> parts;
  std::vector<double> loose;
  std::size_t count = 0;
  for (JsonReader::Value item : list.get_array()) {
    if (is_json_list(item)) {
      count += 1 + parts.emplace_back(json.flat_numbers(item, kMaxMaskNumbers)).size();
    } else {
      loose.push_back(json.number(item));
    }
    if (count + loose.size() > kMaxMaskNumbers)
      json.fail(fmt::format("has more than the limit of {} numbers", kMaxMaskNumbers));
  }
  if (!loose.empty() && !parts.empty()) json.fail("mixes numbers and lists");
  if (parts.size() > 2 &&
      std::ranges::all_of(parts, [](const auto& part) { return part.size() == 2; })) {
    for (const auto& point : std::exchange(parts, {}))
      loose.insert(loose.end(), point.begin(), point.end());
  }
  if (!loose.empty()) parts = {loose};

  Segmentation mask;
  const char* flaw = nullptr;
  for (const std::vector<double>& part : parts) {
    if (const char* own = part.empty() ? nullptr : add_polygon(part, mask.polygons)) flaw = own;
  }
  return {mask.polygons.empty() ? nullptr : std::make_shared<const Segmentation>(std::move(mask)),
          flaw};
}

Segmentation read_encoding(JsonReader& json, JsonReader::Value object) {
  const auto whole = [&](double number) {
    if (number < 0 || number > kMaxPixels || number != std::floor(number)) {
      json.fail(fmt::format("cannot hold {}", number));
    }
    return static_cast<std::int64_t>(number);
  };
  Segmentation mask;
  json.members(object, {"size", "counts"}, [&](std::string_view key, JsonReader::Value value) {
    if (std::array<double, 2> sides{}; key == "size" && json.numbers(value, sides))
      mask.size = {whole(sides[0]), whole(sides[1])};
    if (key != "counts") return;
    if (!is_json_list(value)) {
      mask.counts = json.text(value);
      return;
    }
    std::vector<std::int64_t> counts;
    std::ranges::transform(json.flat_numbers(value, kMaxMaskNumbers), std::back_inserter(counts),
                           whole);
    mask.counts = Segmentation::of_counts(counts, {}).counts;
  });
  if (mask.size.height * mask.size.width > kMaxPixels) {
    json.fail(fmt::format("has a segmentation of more than the limit of {} pixels", kMaxPixels));
  }
  if (const std::string flaw = mask.flaw_of_counts(); !flaw.empty())
    json.fail("has a segmentation that " + flaw);
  return mask;
}

}  // namespace

const char* add_polygon(std::span<const double> numbers, Outlines& polygons) {
  constexpr double kFarthest = 1e7;
  if (numbers.size() % 2 != 0) return "polygon with an odd number of coordinates";
  if (numbers.size() < 6) return "polygon with fewer than three corners";
  if (!std::ranges::all_of(numbers, [](double number) { return std::abs(number) < kFarthest; })) {
    return "polygon with a corner that is not finite, or far outside any image";
  }
  Outline& polygon = polygons.emplace_back();
  polygon.reserve(numbers.size() / 2);
  for (std::size_t i = 0; i < numbers.size(); i += 2)
    polygon.push_back({numbers[i], numbers[i + 1]});
  return nullptr;
}

ReadMask read_segmentation(JsonReader& json, JsonReader::Value value) {
  if (is_json_list(value)) return read_polygons(json, value);
  return {std::make_shared<const Segmentation>(read_encoding(json, value))};
}

}  // namespace keel::detection
