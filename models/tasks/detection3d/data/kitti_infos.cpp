#include <cmath>
#include <map>

#include <ATen/ATen.h>

#include "models/data/pickle_file.h"
#include "models/tasks/detection3d/data/kitti_files.h"
#include "runtime/core/text.h"

namespace keel::detection3d {
namespace {

using Kind = PickleValue::Kind;

// A pickle may repeat one list many times at no cost, so their sum has a limit too.
constexpr std::size_t kMaxLabelsInAll = 10'000'000;
constexpr std::size_t kMaxText = 4096;

// `count` numbers, from a number, an array, or lists `depth` deep.
void collect(const PickleValue& value, int depth, std::size_t count, std::vector<double>& numbers) {
  if (numbers.size() > count) return;
  if (value.kind == Kind::integer || value.kind == Kind::real) {
    numbers.push_back(value.kind == Kind::real ? value.real : static_cast<double>(value.integer));
  } else if (value.kind == Kind::object) {
    const at::Tensor array = array_in(value).to(at::kDouble).contiguous();
    numbers.insert(numbers.end(), array.const_data_ptr<double>(),
                   array.const_data_ptr<double>() + array.numel());
  } else if (depth > 0 && value.items.size() <= count) {
    for (const PickleValue* item : value.items) collect(*item, depth - 1, count, numbers);
  }
}

std::vector<double> numbers_at(const PickleValue& owner, std::string_view key, std::size_t count) {
  std::vector<double> numbers;
  blame(key, [&] { collect(owner[key], 2, count, numbers); });
  const auto is_sound = [](double number) { return std::isfinite(static_cast<float>(number)); };
  if (numbers.size() != count || !std::ranges::all_of(numbers, is_sound)) {
    throw InputError("'{}' must be {} finite number{}", key, count, count == 1 ? "" : "s");
  }
  return numbers;
}

double number_at(const PickleValue& owner, std::string_view key) {
  return numbers_at(owner, key, 1)[0];
}

std::string text_at(const PickleValue& owner, std::string_view key) {
  if (owner[key].kind != Kind::text || owner[key].text.size() > kMaxText) {
    throw InputError("'{}' must be a text of at most {} bytes", key, kMaxText);
  }
  return std::string(owner[key].text);
}

using Categories = std::map<double, std::string>;

Categories read_categories(const PickleValue& metainfo) {
  Categories names;
  for (const auto& [name, number] : metainfo["categories"].entries) {
    names[static_cast<double>(number->integer)] = printable(name->text.substr(0, 100));
  }
  if (names.empty()) {  // Early files do not list them.
    for (const char* name :
         {"Pedestrian", "Cyclist", "Car", "Van", "Truck", "Person_sitting", "Tram", "Misc"}) {
      names.emplace(names.size(), name);
    }
  }
  names[-1] = kDontCare;
  return names;
}

Label read_instance(const PickleValue& instance, const Categories& names) {
  const double number = number_at(instance, "bbox_label_3d");
  if (!names.contains(number)) throw InputError("the label {} is not in its categories", number);
  const auto outline = numbers_at(instance, "bbox", 4);
  const auto box = numbers_at(instance, "bbox_3d", 7);
  return {.name = names.at(number),
          .truncated = number_at(instance, "truncated"),
          .occluded = number_at(instance, "occluded"),
          .alpha = number_at(instance, "alpha"),
          .left = outline[0],
          .top = outline[1],
          .right = outline[2],
          .bottom = outline[3],
          .height = box[4],
          .width = box[5],
          .length = box[3],
          .x = box[0],
          .y = box[1],
          .z = box[2],
          .rotation = box[6]};
}

Frame read_info(const PickleValue& info, const std::string& camera, const Categories& names) {
  const PickleValue& view = info["images"][camera];
  if (view.kind != Kind::dict) throw InputError("has no image from the camera {}", camera);
  const auto side = [&](std::string_view key) {
    return std::lround(std::clamp(number_at(view, key), 0.0, 1e9));
  };
  const std::string cloud = text_at(info["lidar_points"], "lidar_path");
  Frame frame{.id = fs::path(cloud).stem(),
              .cloud_path = cloud,
              .image_path = text_at(view, "img_path"),
              .image_size = {side("height"), side("width")},
              .is_labelled = info["instances"].kind != Kind::none};
  frame.calibrate(at::tensor(numbers_at(view, "lidar2cam", 16)).view({4, 4}),
                  at::tensor(numbers_at(view, "cam2img", 16)).view({4, 4}));
  if (info["instances"].items.size() > kMaxLabels) {
    throw InputError("is past the limit of {} objects", kMaxLabels);
  }
  for (const PickleValue* instance : info["instances"].items) {
    blame(fmt::format("instance {}", frame.labels.size()),
          [&] { frame.labels.push_back(read_instance(*instance, names)); });
  }
  return frame;
}

}  // namespace

std::vector<Frame> read_infos(const fs::path& path, const std::string& camera) {
  const PickleFile file(path);
  const PickleValue& list = file.root()["data_list"];
  if (list.kind != Kind::list) {
    throw InputError(
        "{}: has no data_list\nIf it is from before MMDetection3D 1.1, give ann_file a list of "
        "frames instead, such as ImageSets/train.txt.",
        path.string());
  }
  const Categories names = read_categories(file.root()["metainfo"]);
  std::vector<Frame> frames;
  std::size_t weight = 0;
  for (const PickleValue* info : list.items) {
    blame(fmt::format("{}: frame {}", path.string(), frames.size()), [&] {
      weight += 10 + frames.emplace_back(read_info(*info, camera, names)).labels.size();
      if (weight > kMaxLabelsInAll) {
        throw InputError("is past the limit of {} objects in a file, where a frame counts as 10",
                         kMaxLabelsInAll);
      }
    });
  }
  return frames;
}

}  // namespace keel::detection3d
