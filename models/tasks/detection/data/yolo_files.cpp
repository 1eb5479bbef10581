#include "models/tasks/detection/data/yolo_files.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "models/image/image_files.h"
#include "models/tasks/detection/data/coco_masks.h"
#include "runtime/config/options.h"
#include "runtime/config/yaml_reader.h"
#include "runtime/core/text.h"

namespace keel::detection {
namespace {

constexpr std::int64_t kMaxYoloClasses = 1'000'000;

std::string class_name_in(const Node& node) {
  if (const auto* text = node.get_if<std::string>(); text && !trim(*text).empty())
    return printable(*text);
  if (const auto* number = node.get_if<std::int64_t>()) return std::to_string(*number);
  throw InputError("{}: a class's name is {}\nWrite it in quotes.", node.origin.text(),
                   describe(node));
}

// Behind a symbolic link, ".." is not the folder that its spelling suggests.
fs::path tidied(const fs::path& path) {
  const fs::path plain = path.lexically_normal();
  std::error_code ignored;
  return !fs::exists(path) || fs::equivalent(path, plain, ignored) ? plain : path;
}

std::vector<double> numbers_in(std::string_view line) {
  std::vector<double> numbers;
  for (line = trim(line); !line.empty();) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    const auto number = parse_number<double>(word);
    if (!number || !std::isfinite(*number)) {
      throw InputError(
          "'{}' is not a number\nA line is a class's number and its coordinates, with spaces "
          "between them and a point for decimals.",
          printable(word.substr(0, 40)));
    }
    if (numbers.size() > kMaxMaskNumbers)
      throw InputError("has more than the limit of {} numbers", kMaxMaskNumbers);
    numbers.push_back(*number);
    line = trim(line.substr(word.size()));
  }
  return numbers;
}

YoloObject read_yolo_object(std::string_view line, Size image, const YoloDescription& dataset) {
  std::vector<double> numbers = numbers_in(line);
  const double number = numbers.front();
  if (number != std::floor(number) || std::abs(number) > kMaxYoloClasses ||
      !dataset.names().contains(std::lround(number))) {
    std::vector<std::string> known;
    for (const auto& [own, name] : dataset.names())
      known.push_back(fmt::format("{} ({})", own, name));
    throw InputError("class {} is not among the dataset's names\nThey are: {}", number,
                     abridged(known));
  }
  if (numbers.size() == 5 + dataset.keypoint_numbers()) numbers.resize(5);
  const std::span shares = std::span(numbers).subspan(1);
  if (shares.size() != 4 && (shares.size() < 6 || shares.size() % 2 != 0)) {
    throw InputError(
        "has {} numbers after its class, where a box has 4 and a polygon has 2 for each of 3 or "
        "more corners{}",
        shares.size(),
        shares.size() == 5 ? "\nIf the last is a detector's confidence, remove that column." : "");
  }
  for (std::size_t i = 0; i < shares.size(); ++i) {
    // Some tools let an object reach past the image's edge, but never this far.
    if (std::abs(shares[i]) > 2) {
      throw InputError(
          "has the coordinate {}, which seems to be in pixels\nDivide them by the image's width "
          "and height.",
          shares[i]);
    }
    shares[i] *= static_cast<double>(i % 2 == 0 ? image.width : image.height);
  }

  YoloObject object{.line = 0,
                    .numbers = numbers,
                    .class_number = std::lround(number),
                    .box = {},
                    .polygons = {}};
  if (shares.size() == 4) {
    object.box = {shares[0] - shares[2] / 2, shares[1] - shares[3] / 2, shares[0] + shares[2] / 2,
                  shares[1] + shares[3] / 2};
  } else {
    add_polygon(shares, object.polygons);
    object.box = Corners::around({object.polygons});
  }
  return object;
}

Node read_description(const fs::path& path) {
  const Origin origin(path.string());
  if (!has_ending(path.string(), {".txt", ".names", ".labels"})) {
    return parse_yaml_config(read_text_file(path, 16 * kMebibyte), origin);
  }
  Node::List names;
  for_each_line(path, [&](std::string_view name, std::int64_t line) {
    if (line > std::ssize(names) + 1) {
      throw InputError("{}:{}: is empty, so the numbers of the classes after it are in doubt",
                       path.string(), line - 1);
    }
    names.push_back({std::string(name), origin.at_line(static_cast<int>(line))});
  });
  return {Node::Map{{"names", {std::move(names), origin}}}, origin};
}

}  // namespace

YoloDescription::YoloDescription(const fs::path& path)
    : path_(path), root_(read_description(path)) {
  read_names();
  const Options options(root_);
  skips_unlabelled_ = options.get_or("skip_if_label_file_missing", false);
  const auto shape = options.tuple<std::int64_t>("kpt_shape", {0, 0}, {0, 1e4});
  keypoint_numbers_ = shape[0] * shape[1];
}

void YoloDescription::read_names() {
  const Node* names = root_.child("names");
  const auto count = Options(root_).find<std::int64_t>("nc", {1, kMaxYoloClasses});
  if (!names || names->is_null()) {
    if (!count)
      throw InputError("{}: has no names\nA dataset in YOLO's format lists its classes there.",
                       path_.string());
    for (std::int64_t number = 0; number < *count; ++number)
      names_[number] = std::to_string(number);
  } else if (const auto* list = names->get_if<Node::List>()) {
    for (const Node& name : *list) names_.emplace(std::ssize(names_), class_name_in(name));
  } else if (const auto* map = names->get_if<Node::Map>()) {
    for (const auto& [key, name] : *map) {
      const auto number = parse_number<std::int64_t>(key);
      if (!number || *number < 0 || !names_.emplace(*number, class_name_in(name)).second) {
        throw InputError("{}: '{}' in names is not the number of a class, or not the first with it",
                         name.origin.text(), printable(key));
      }
    }
  }
  if (names_.empty())
    throw InputError("{}: names must list the classes, or map their numbers to them",
                     names->origin.text());
  if (count && *count != std::ssize(names_) && *count != names_.rbegin()->first + 1) {
    Options(root_).fail("nc", fmt::format("is {}, and there are {} names", *count, names_.size()));
  }
}

// `path` is often that of the author's machine, and Roboflow starts each split with "../".
fs::path YoloDescription::locate(const Node& entry) const {
  const auto* name = entry.get_if<std::string>();
  if (!name)
    throw InputError("{}: a split is a folder, a list file, or several, and not {}",
                     entry.origin.text(), describe(entry));
  const fs::path beside = path_.parent_path();
  const fs::path root =
      locate_listed(beside, expand_home(Options(root_).get_or<std::string>("path", ".")));
  std::vector places{locate_listed(root, *name), locate_listed(beside, *name)};
  if (name->starts_with("../")) places.push_back(locate_listed(beside, name->substr(3)));
  for (const fs::path& place : places) {
    if (fs::exists(place)) return tidied(place);
  }
  throw InputError(
      "{}: {} does not exist\nA split is relative to `path`, and that to this file's folder.",
      entry.origin.text(), places.front().lexically_normal().string());
}

std::vector<std::string> YoloDescription::keys() const {
  const Options options(root_);
  std::vector<std::string> keys = options.keys();
  std::erase_if(keys, [&](const std::string& key) { return !options.has(key); });
  return keys;
}

std::vector<std::string> YoloDescription::images(const std::string& split) const {
  const Node* given = root_.child(split);
  if (!given && split == "val") given = root_.child("valid");
  if (!given || given->is_null())
    throw InputError("{}: has no split named '{}'", path_.string(), split);
  const auto* several = given->get_if<Node::List>();
  std::vector<std::string> files;
  for (const Node& entry : several ? *several : Node::List{*given}) {
    const fs::path place = locate(entry);
    if (fs::is_directory(place)) {
      std::ranges::move(find_images(place), std::back_inserter(files));
      continue;
    }
    for (const std::string& line : read_lines(place))
      files.push_back(tidied(locate_listed(place.parent_path(), line)));
  }
  return files;
}

fs::path yolo_labels_of(const fs::path& image) {
  std::vector<fs::path> parts(image.begin(), image.end());
  if (const auto folder = std::ranges::find(parts | std::views::reverse, "images");
      folder != parts.rend())
    *folder = "labels";
  fs::path labels;
  for (const fs::path& part : parts) labels /= part;
  const fs::path beside = fs::path(image).replace_extension(".txt");
  return !fs::exists(labels.replace_extension(".txt")) && fs::exists(beside) ? beside : labels;
}

std::vector<YoloObject> read_yolo_labels(const fs::path& path, Size image,
                                         const YoloDescription& dataset) {
  std::vector<YoloObject> objects;
  for_each_line(path, [&](std::string_view line, std::int64_t number) {
    try {
      objects.emplace_back(read_yolo_object(line, image, dataset)).line = number;
    } catch (const InputError& error) {
      throw InputError("{}:{}: {}", path.string(), number, error.what());
    }
  });
  return objects;
}

}  // namespace keel::detection
