// The augmentations of single objects in Yan et al., 2018, "SECOND: Sparsely Embedded Convolutional
// Detection". They match MMDetection3D's ObjectSample and ObjectNoise.
#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/nn/defaults.h"
#include "models/ops/boxes/cuboid.h"
#include "models/tasks/detection3d/data/frames.h"
#include "models/tasks/detection3d/data/kitti_files.h"
#include "models/tasks/detection3d/data/object_database.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/parts.h"
#include "runtime/core/text.h"

namespace keel::detection3d {
namespace {

using Solid = kernels::Cuboid<double>;

Solid solid_of(const auto& row) { return {row[0], row[1], row[2], row[3], row[4], row[5], row[6]}; }

std::vector<Solid> solids_of(const Sample& sample) {
  const at::Tensor* boxes = sample.fields.find(kBoxes);
  if (!boxes)
    throw InputError(
        "the boxes are not loaded\nPut LoadAnnotations3D before the steps that change objects.");
  const auto rows = boxes->accessor<float, 2>();
  std::vector<Solid> solids(rows.size(0));
  for (std::int64_t i = 0; i < rows.size(0); ++i) solids[i] = solid_of(rows[i]);
  return solids;
}

void set_solids(Sample& sample, const std::vector<Solid>& solids) {
  std::vector<double> values;
  for (const auto& [x, y, z, length, width, height, yaw] : solids)
    values.insert(values.end(), {x, y, z, length, width, height, yaw});
  sample.fields[kBoxes] = at::tensor(values, at::kFloat).view({std::ssize(solids), 7});
}

// Whether the box at `own` overlaps any other of `solids`, seen from above.
bool collides(const std::vector<Solid>& solids, std::size_t own) {
  return std::ranges::any_of(solids, [&](const Solid& other) {
    return &other != &solids[own] && solids[own].overlap(other) > 0;
  });
}

// For each point, the first of `solids` that holds it, or -1.
std::vector<std::int64_t> holders_of(const at::Tensor& points, std::span<const Solid> solids) {
  const auto rows = points.accessor<float, 2>();
  std::vector<std::int64_t> holders(rows.size(0), -1);
  for (std::int64_t number = std::ssize(solids); number-- > 0;) {
    const Solid& box = solids[number];
    const double cosine = std::cos(box.yaw);
    const double sine = std::sin(box.yaw);
    for (std::int64_t i = 0; i < rows.size(0); ++i) {
      const double x = rows[i][0] - box.x;
      const double y = rows[i][1] - box.y;
      if (std::abs(x * cosine + y * sine) < box.length / 2 &&
          std::abs(y * cosine - x * sine) < box.width / 2 && rows[i][2] > box.z &&
          rows[i][2] < box.z + box.height) {
        holders[i] = number;
      }
    }
  }
  return holders;
}

// [4] float64: its product with a place's x, y, z and 1 is that place's height above the road.
at::Tensor heights_over_road(const Frame& frame) {
  if (frame.ground.empty() && !fs::exists(frame.ground_path)) {
    throw InputError(
        "frame {} has no ground plane\nAdd KITTI's folder `planes` beside the clouds, or set "
        "use_ground_plane to false.",
        frame.id);
  }
  const std::vector<double> plane =
      frame.ground.empty() ? read_ground(frame.ground_path) : frame.ground;
  // The camera's y axis points down.
  if (std::abs(plane[1]) <= std::hypot(plane[0], plane[2]))
    throw InputError("the ground plane of frame {} is too steep for a road", frame.id);
  return at::tensor(plane).matmul(frame.lidar_to_camera) / -plane[1];
}

// Pastes objects from other scans, each where it stood in its own, until each class has its number.
// They are drawn by the sample's own random numbers, so a resumed run pastes the same ones.
class ObjectSample final : public Transform {
 public:
  explicit ObjectSample(const Options& options)
      : ObjectSample(options, options.required_section("db_sampler")) {}

  void apply(Sample& sample, Random& random) const override {
    const FrameRecord record = FrameRecord::of(sample.record);
    std::vector<Solid> solids = solids_of(sample);
    const std::size_t own_count = solids.size();
    const at::Tensor road = on_ground_ ? heights_over_road(*record.frame) : at::Tensor();
    std::vector<at::Tensor> clouds;
    std::vector<std::int64_t> labels;
    for (const Group& group : groups_) {
      const std::int64_t label = label_of(group.name, record);
      const auto lacking = static_cast<double>(
          group.wanted - sample.fields.at(kLabels).eq(label).sum().item<std::int64_t>());
      for (const StoredObject* object :
           place(draw(group.objects, std::lrint(rate_ * lacking), random), solids)) {
        Solid& box = solids[own_count + labels.size()];
        if (on_ground_) box.z -= road.dot(at::tensor({box.x, box.y, box.z, 1.0})).item<double>();
        const at::Tensor& points = clouds.emplace_back(columns_.read(root_ / object->path).clone());
        points.narrow(1, 0, 3).add_(at::tensor({box.x, box.y, box.z}));
        labels.push_back(label);
      }
    }
    if (labels.empty()) return;
    at::Tensor& points = points_of(sample);
    if (points.size(1) != clouds.front().size(1))
      throw InputError("ObjectSample's points_loader and LoadPointsFromFile need the same use_dim");
    clouds.push_back(
        points.index({at::tensor(holders_of(points, std::span(solids).subspan(own_count))) < 0}));
    points = at::cat(clouds);
    set_solids(sample, solids);
    sample.fields[kLabels] = at::cat({sample.fields.at(kLabels), at::tensor(labels)});
  }

 private:
  struct Group {
    std::string name;
    std::int64_t wanted;
    std::vector<StoredObject> objects;
  };

  ObjectSample(const Options& options, const Options& sampler)
      : on_ground_(options.get_or("use_ground_plane", false)),
        root_(expand_home(sampler.get_or<std::string>("data_root", ""))),
        rate_(sampler.get_or("rate", 1.0, {0, 16})),
        columns_(read_loader(sampler)) {
    options.supports_only("sample_2d", "false");
    sampler.one_of("type", {"DataBaseSampler"});
    sampler.supports_only("backend_args", "null");
    sampler.inapplicable({"classes"});  // The dataset's classes are matched by name.
    const Options filters = sampler.section("prepare");
    const auto left_out = filters.one_or_many<double>("filter_by_difficulty");
    const Options least = filters.section("filter_by_min_points");
    for (const std::string& name : least.keys()) least.take(name);
    const Options counts = sampler.required_section("sample_groups");
    const auto path = sampler.get<std::string>("info_path");
    auto database =
        blame(sampler.where("info_path"), [&] { return read_object_database(expand_home(path)); });
    for (const std::string& name : counts.keys()) {
      if (!database.contains(name))
        counts.fail(name,
                    fmt::format("is no class of {}\n{}", path, suggest(name, database.names())));
      const double fewest = least.get_or(name, 0.0);
      std::erase_if(database[name], [&](const StoredObject& object) {
        return object.points < fewest || std::ranges::count(left_out, object.difficulty) > 0;
      });
      groups_.emplace_back(name, counts.get<std::int64_t>(name, {0, 1000}),
                           std::move(database[name]));
    }
  }

  static PointColumns read_loader(const Options& sampler) {
    const Defaults defaults("points_loader: {load_dim: 4, use_dim: 4}");
    const Options loader = defaults.section(sampler, "points_loader");
    loader.one_of("type", {"LoadPointsFromFile"});
    loader.one_of("coord_type", {"LIDAR"});
    loader.supports_only("backend_args", "null");
    return PointColumns(loader);
  }

  static std::int64_t label_of(const std::string& name, const FrameRecord& record) {
    const auto found = std::ranges::find(*record.class_names, name);
    if (found != record.class_names->end()) return found - record.class_names->begin();
    throw InputError("ObjectSample's sample_groups has '{}', which is no class of the dataset",
                     name);
  }

  static std::vector<const StoredObject*> draw(const std::vector<StoredObject>& objects,
                                               std::int64_t count, Random& random) {
    std::vector<const StoredObject*> drawn;
    while (std::ssize(drawn) < std::min(count, std::ssize(objects))) {
      const StoredObject* object = &objects[random.below(std::ssize(objects))];
      if (std::ranges::count(drawn, object) == 0) drawn.push_back(object);
    }
    return drawn;
  }

  // Adds the boxes of those that are in nothing's way, and returns them. Of two that collide, the
  // later stays.
  static std::vector<const StoredObject*> place(const std::vector<const StoredObject*>& drawn,
                                                std::vector<Solid>& solids) {
    std::size_t next = solids.size();
    for (const StoredObject* object : drawn) solids.push_back(solid_of(object->box));
    std::vector<const StoredObject*> placed;
    for (const StoredObject* object : drawn) {
      if (collides(solids, next)) {
        solids.erase(solids.begin() + static_cast<std::ptrdiff_t>(next));
      } else {
        placed.push_back(object);
        ++next;
      }
    }
    return placed;
  }

  bool on_ground_;
  fs::path root_;
  double rate_;
  PointColumns columns_;
  std::vector<Group> groups_;
};

// Turns and shifts each object with its points, if one of `num_try` draws leaves it in no other's
// way.
class ObjectNoise final : public Transform {
 public:
  explicit ObjectNoise(const Options& options)
      : deviations_(options.tuple<double>("translation_std", {0.25, 0.25, 0.25}, {0, 1e3})),
        turns_(read_range(options, "rot_range", {-0.15707963267, 0.15707963267}, {-100, 100})),
        tries_(options.get_or<std::int64_t>("num_try", 100, {1, 10'000})) {
    options.supports_only("global_rot_range", "[0, 0]");
  }

  void apply(Sample& sample, Random& random) const override {
    const std::vector<Solid> before = solids_of(sample);
    std::vector<Solid> after = before;
    for (std::size_t i = 0; i < after.size(); ++i) move(after, i, random);
    at::Tensor& points = points_of(sample);
    const std::vector<std::int64_t> holders = holders_of(points, before);
    points = points.clone();
    auto rows = points.accessor<float, 2>();
    for (std::int64_t i = 0; i < rows.size(0); ++i) {
      if (holders[i] < 0) continue;
      const Solid& from = before[holders[i]];
      const Solid& to = after[holders[i]];
      const double turn = to.yaw - from.yaw;
      const double x = rows[i][0] - from.x;
      const double y = rows[i][1] - from.y;
      rows[i][0] = static_cast<float>(to.x + x * std::cos(turn) - y * std::sin(turn));
      rows[i][1] = static_cast<float>(to.y + x * std::sin(turn) + y * std::cos(turn));
      rows[i][2] += static_cast<float>(to.z - from.z);
    }
    set_solids(sample, after);
  }

 private:
  void move(std::vector<Solid>& solids, std::size_t own, Random& random) const {
    const Solid start = solids[own];
    for (std::int64_t attempt = 0; attempt < tries_; ++attempt) {
      solids[own].x += random.normal(0, deviations_[0]);
      solids[own].y += random.normal(0, deviations_[1]);
      solids[own].z += random.normal(0, deviations_[2]);
      solids[own].yaw += turns_.draw(random);
      if (!collides(solids, own)) return;
      solids[own] = start;
    }
  }

  std::vector<double> deviations_;
  Range turns_;
  std::int64_t tries_;
};

}  // namespace

void register_object_augmentations(Registry& registry) {
  registry.add<Transform, ObjectSample>("mmdet3d.ObjectSample");
  registry.add<Transform, ObjectNoise>("mmdet3d.ObjectNoise");
}

}  // namespace keel::detection3d
