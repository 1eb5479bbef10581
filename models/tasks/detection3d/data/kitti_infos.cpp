#include <cmath>
#include <map>

#include <ATen/ATen.h>

#include "models/data/pickle_file.h"
#include "models/tasks/detection3d/data/kitti_files.h"
#include "models/tasks/detection3d/data/object_database.h"
#include "runtime/core/text.h"

namespace keel::detection3d {
namespace {

using Kind = PickleValue::Kind;

// A pickle may repeat one list many times at no cost, so their sum has a limit too.
constexpr std::size_t kMaxLabelsInAll = 10'000'000;
constexpr std::size_t kMaxText = 4096;
constexpr std::size_t kMaxName = 100;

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

at::Tensor matrix_at(const PickleValue& owner, std::string_view key) {
  return at::tensor(numbers_at(owner, key, 16)).view({4, 4});
}

std::int64_t in_pixels(double side) { return std::lround(std::clamp(side, 0.0, 1e9)); }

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
    names[static_cast<double>(number->integer)] = printable(name->text.substr(0, kMaxName));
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
  const std::string cloud = text_at(info["lidar_points"], "lidar_path");
  Frame frame{
      .id = fs::path(cloud).stem(),
      .cloud_path = cloud,
      .image_path = text_at(view, "img_path"),
      .image_size = {in_pixels(number_at(view, "height")), in_pixels(number_at(view, "width"))},
      .is_labelled = info["instances"].kind != Kind::none};
  frame.calibrate(matrix_at(view, "lidar2cam"), matrix_at(view, "cam2img"));
  if (info["plane"].kind != Kind::none) frame.ground = numbers_at(info, "plane", 4);
  if (info["instances"].items.size() > kMaxLabels) {
    throw InputError("is past the limit of {} objects", kMaxLabels);
  }
  for (const PickleValue* instance : info["instances"].items) {
    blame(fmt::format("instance {}", frame.labels.size()),
          [&] { frame.labels.push_back(read_instance(*instance, names)); });
  }
  return frame;
}

// An old file has an array for each column of a frame's labels.
std::vector<Label> read_old_annotations(const PickleValue& columns) {
  const std::vector<std::string> names =
      blame("name", [&] { return texts_in(columns["name"], kMaxLabels, kMaxName); });
  const auto column = [&](std::string_view key, std::size_t width) {
    return numbers_at(columns, key, width * names.size());
  };
  const auto truncated = column("truncated", 1);
  const auto occluded = column("occluded", 1);
  const auto alphas = column("alpha", 1);
  const auto outlines = column("bbox", 4);
  const auto sides = column("dimensions", 3);
  const auto places = column("location", 3);
  const auto rotations = column("rotation_y", 1);
  std::vector<Label> labels;
  labels.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    labels.push_back({.name = printable(names[i]),
                      .truncated = truncated[i],
                      .occluded = occluded[i],
                      .alpha = alphas[i],
                      .left = outlines[4 * i],
                      .top = outlines[4 * i + 1],
                      .right = outlines[4 * i + 2],
                      .bottom = outlines[4 * i + 3],
                      .height = sides[3 * i + 1],
                      .width = sides[3 * i + 2],
                      .length = sides[3 * i],
                      .x = places[3 * i],
                      .y = places[3 * i + 1],
                      .z = places[3 * i + 2],
                      .rotation = rotations[i]});
  }
  return labels;
}

// MMDetection3D names a cloud after the frame's number, and not by the path that the file has.
Frame read_old_info(const PickleValue& info) {
  const PickleValue& image = info["image"];
  const double number = number_at(image, "image_idx");
  if (number < 0 || number > 0x1p53 || number != std::floor(number))
    throw InputError("'image_idx' must be a frame's number, not {}", number);
  const std::string id = fmt::format("{:06}", std::llround(number));
  const auto shape = numbers_at(image, "image_shape", 2);
  Frame frame{.id = id,
              .cloud_path = id + ".bin",
              .image_path = text_at(image, "image_path"),
              .image_size = {in_pixels(shape[0]), in_pixels(shape[1])},
              .is_labelled = info["annos"].kind != Kind::none};
  const PickleValue& matrices = info["calib"];
  frame.calibrate(matrix_at(matrices, "R0_rect").mm(matrix_at(matrices, "Tr_velo_to_cam")),
                  matrix_at(matrices, "P2"));
  if (info["plane"].kind != Kind::none) frame.ground = numbers_at(info, "plane", 4);
  if (frame.is_labelled) frame.labels = read_old_annotations(info["annos"]);
  return frame;
}

}  // namespace

Named<std::vector<StoredObject>> read_object_database(const fs::path& path) {
  constexpr std::size_t kMaxClasses = 1000;
  const PickleFile file(path);
  if (file.root().kind != Kind::dict || file.root().entries.size() > kMaxClasses)
    throw InputError("{}: is no dict of classes\nIt must be a kitti_dbinfos_*.pkl.", path.string());
  Named<std::vector<StoredObject>> database;
  std::size_t total = 0;
  for (const auto& [key, list] : file.root().entries) {
    // Upstream's converter takes the names from an array, so they may be NumPy's texts.
    const std::string name =
        blame(path.string(), [&, own = key] { return printable(text_in(*own, kMaxName)); });
    total += list->items.size();
    if (total > kMaxLabelsInAll)
      throw InputError("{}: is past the limit of {} objects", path.string(), kMaxLabelsInAll);
    std::vector<StoredObject>& objects = database[name];
    for (const PickleValue* info : list->items) {
      blame(fmt::format("{}: {} {}", path.string(), name, objects.size()), [&] {
        StoredObject object{text_at(*info, "path"),
                            {},
                            number_at(*info, "num_points_in_gt"),
                            number_at(*info, "difficulty")};
        std::ranges::copy(numbers_at(*info, "box3d_lidar", object.box.size()), object.box.begin());
        objects.push_back(std::move(object));
      });
    }
  }
  return database;
}

Infos read_infos(const fs::path& path, const std::string& camera) {
  const PickleFile file(path);
  const bool is_old = file.root().kind == Kind::list;
  const PickleValue& list = is_old ? file.root() : file.root()["data_list"];
  if (list.kind != Kind::list) {
    throw InputError(
        "{}: is no list of frames, and has no data_list\nIt must be a kitti_infos_*.pkl.",
        path.string());
  }
  if (is_old && camera != "CAM2") {
    throw InputError("{}: has no images from the camera {}, only from CAM2", path.string(), camera);
  }
  const Categories names = read_categories(file.root()["metainfo"]);
  std::vector<Frame> frames;
  std::size_t weight = 0;
  for (const PickleValue* info : list.items) {
    blame(fmt::format("{}: frame {}", path.string(), frames.size()), [&] {
      frames.push_back(is_old ? read_old_info(*info) : read_info(*info, camera, names));
      weight += 10 + frames.back().labels.size();
      if (weight > kMaxLabelsInAll) {
        throw InputError("is past the limit of {} objects in a file, where a frame counts as 10",
                         kMaxLabelsInAll);
      }
    });
  }
  return {std::move(frames), is_old};
}

}  // namespace keel::detection3d
