#include <cmath>
#include <numbers>

#include <ATen/ATen.h>

#include "models/image/shapes.h"
#include "models/tasks/detection3d/data/frames.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/parts.h"

namespace keel::detection3d {
namespace {

struct RoadUser {
  const char* name;
  /// Length, width and height.
  std::array<double, 3> size;
};

constexpr std::array<RoadUser, 3> kRoadUsers{
    {{"Pedestrian", {0.8, 0.6, 1.73}}, {"Cyclist", {1.76, 0.6, 1.73}}, {"Car", {3.9, 1.6, 1.56}}}};
constexpr double kRoad = -1.7;
constexpr double kReach = 12.8;
constexpr Size kView{128, 512};
constexpr double kFocalLength = 224;

// Pedestrians, cyclists and cars on a flat road of 12.8 m squared, drawn from a seed. Each is a box
// of points that is lower at the front, and a patch of its class's colour in the image. Every
// eighth scene has no object, and every sixteenth no point.
class GeneratedScenes final : public Frames {
 public:
  GeneratedScenes(const Options& options, const Context& context)
      : Frames(options, context),
        points_each_(options.get_or<std::int64_t>("points_per_object", 120, {1, 1e6})),
        seed_(options.get_or<std::int64_t>("seed", 0, kNonNegative)) {
    std::vector<Frame> frames(options.get<std::int64_t>("size", {1, 1e6}));
    for (std::int64_t item = 0; Frame& scene : frames) scene = lay_out(item++);
    finish(options, context, "the generated data", std::move(frames), false);
  }

 private:
  Frame lay_out(std::int64_t item) const {
    Frame scene{.id = fmt::format("{:06}", item),
                .cloud_path = fmt::format("scenes-{}[{}]", seed_, item),
                .image_size = kView};
    scene.calibrate(at::tensor({0, -1, 0, 0, 0, 0, -1, 0, 1, 0, 0, 0}).view({3, 4}),
                    at::tensor({kFocalLength, 0.0, kView.width / 2.0, 0.0, 0.0, kFocalLength,
                                kView.height / 4.0, 0.0, 0.0, 0.0, 1.0, 0.0})
                        .view({3, 4}));
    Random random(RandomKey(seed_).fold(item).fold("layout"));
    for (int tries = item % 8 == 7 ? 0 : 6; tries > 0; --tries) {
      const RoadUser& user = kRoadUsers.at(random.below(kRoadUsers.size()));
      const double scale = random.uniform(0.9, 1.1);
      const at::Tensor box = at::tensor(
          {random.uniform(4.5, 11), random.uniform(-4.5, 4.5), kRoad, user.size[0] * scale,
           user.size[1] * scale, user.size[2] * scale, random.uniform(-1, 1) * std::numbers::pi});
      Label label = scene.labels_of(box.unsqueeze(0))[0];
      const auto is_near = [&](const Label& other) {
        return std::hypot(other.x - label.x, other.z - label.z) <
               (other.length + label.length) / 2 + 0.8;
      };
      if (std::ranges::any_of(scene.labels, is_near)) continue;
      label.name = user.name;
      label.truncated = label.occluded = 0;
      scene.labels.push_back(label);
    }
    return scene;
  }

  void fill(const Frame& scene, Sample& sample) const override {
    const std::int64_t item = std::stoll(scene.id);
    Random random(RandomKey(seed_).fold(item).fold("points"));
    std::vector<double> points;
    for (std::int64_t i = item % 16 == 15 ? 0 : 2 * points_each_; i > 0; --i) {
      points.insert(points.end(), {random.uniform(0, kReach), random.uniform(-0.5, 0.5) * kReach,
                                   kRoad + random.uniform(-0.03, 0.03), random.uniform()});
    }
    const at::Tensor boxes = scene.boxes_of(scene.labels);
    const at::Tensor image = at::full({kView.height, kView.width, 3}, 110, at::kByte);
    for (std::int64_t i = 0; const Label& label : scene.labels) {
      scan(boxes[i++].const_data_ptr<double>(), points, random);
      const auto kind =
          std::ranges::find(kRoadUsers, label.name, &RoadUser::name) - kRoadUsers.begin();
      image.slice(0, std::lround(label.top), std::lround(label.bottom))
          .slice(1, std::lround(label.left), std::lround(label.right))
          .copy_(at::tensor(at::ArrayRef(generated_shapes().at(kind).colour)));
    }
    sample.fields[kPoints] = at::tensor(points, at::kFloat).view({std::ssize(points) / 4, 4});
    sample.fields[kImage] = image;
  }

  // Points on the four walls of a box.
  void scan(const double* box, std::vector<double>& points, Random& random) const {
    for (std::int64_t i = 0; i < points_each_; ++i) {
      std::array place{random.uniform(-0.5, 0.5), random.uniform(-0.5, 0.5)};
      double& pinned = place[random.chance(box[3] / (box[3] + box[4])) ? 1 : 0];
      pinned = std::copysign(0.5, pinned);
      const double along = place[0] * box[3];
      const double across = place[1] * box[4];
      points.insert(points.end(), {box[0] + along * std::cos(box[6]) - across * std::sin(box[6]),
                                   box[1] + along * std::sin(box[6]) + across * std::cos(box[6]),
                                   box[2] + random.uniform(0, place[0] > 0.2 ? 0.5 : 1) * box[5],
                                   random.uniform()});
    }
  }

  std::int64_t points_each_;
  std::int64_t seed_;
};

}  // namespace

void register_generated_dataset(Registry& registry) {
  registry.add<Dataset, GeneratedScenes>("GeneratedScenes");
}

}  // namespace keel::detection3d
