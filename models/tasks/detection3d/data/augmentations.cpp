#include <cmath>
#include <numbers>

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/tasks/detection3d/data/frames.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/parts.h"
#include "models/tasks/detection3d/space.h"

namespace keel::detection3d {
namespace {

// A change of the whole scene: a mirror that swaps left and right, a turn, a scaling and a shift.
struct SceneMotion {
  bool mirrors = false;
  double turn = 0;
  double scale = 1;
  std::array<double, 3> shift{};

  // The projection matrix gets the inverse motion, so every point still lands on the same pixel.
  void apply(Sample& sample) const {
    const double cosine = scale * std::cos(turn);
    const double sine = scale * std::sin(turn);
    const double side = mirrors ? -1 : 1;
    const at::Tensor matrix =
        at::tensor({cosine, -sine * side, 0.0, shift[0], sine, cosine * side, 0.0, shift[1], 0.0,
                    0.0, scale, shift[2], 0.0, 0.0, 0.0, 1.0})
            .view({4, 4});
    const auto move = [&](at::Tensor& rows) {
      rows = rows.clone();
      rows.narrow(1, 0, 3).copy_(apply_matrix(matrix, rows));
    };
    move(points_of(sample));
    sample.fields[kProjection] = sample.fields.at(kProjection).mm(matrix.inverse());
    if (at::Tensor* boxes = sample.fields.find(kBoxes)) {
      move(*boxes);
      boxes->narrow(1, 3, 3).mul_(scale);
      boxes->select(1, 6).mul_(side).add_(turn);
    }
  }
};

double draw_normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
  return radius * std::cos(random.uniform(0, 2 * std::numbers::pi));
}

class GlobalRotScaleTrans final : public Transform {
 public:
  explicit GlobalRotScaleTrans(const Options& options)
      : scales_(read_range(options, "scale_ratio_range", {0.95, 1.05}, {0.01, 100})),
        deviations_(options.one_or_many<double>("translation_std", {0}, {0, 1e3})) {
    options.supports_only("shift_height", "false");
    const auto turns = options.one_or_many<double>("rot_range", {0.78539816}, {-100, 100});
    turns_ =
        turns.size() == 1 ? Range{-turns[0], turns[0]} : read_range(options, "rot_range", {}, {});
    if (deviations_.size() == 1) deviations_.resize(3, deviations_[0]);
    if (deviations_.size() != 3) options.fail("translation_std", "must be one number or three");
  }

  void apply(Sample& sample, Random& random) const override {
    SceneMotion motion{.turn = turns_.draw(random), .scale = scales_.draw(random)};
    for (int axis = 0; axis < 3; ++axis)
      motion.shift[axis] = deviations_[axis] * draw_normal(random);
    motion.apply(sample);
  }

 private:
  Range turns_{};
  Range scales_;
  std::vector<double> deviations_;
};

class RandomFlip3d final : public Transform {
 public:
  explicit RandomFlip3d(const Options& options)
      : sideways_(options.get_or("flip_ratio_bev_horizontal", 0.0, kFraction)),
        lengthways_(options.get_or("flip_ratio_bev_vertical", 0.0, kFraction)),
        with_image_(options.get_or("sync_2d", true)) {
    options.supports_only("flip_box3d", "true");
  }

  void apply(Sample& sample, Random& random) const override {
    const bool has_image = sample.fields.contains(kImage);
    const bool flips_image = has_image && random.chance(sideways_);
    if (flips_image) flip_sample(sample, {.horizontal = true, .vertical = false});
    const bool follows = has_image && with_image_;
    if (follows ? flips_image : random.chance(sideways_))
      SceneMotion{.mirrors = true}.apply(sample);
    if (!follows && random.chance(lengthways_)) {
      SceneMotion{.mirrors = true, .turn = std::numbers::pi}.apply(sample);
    }
  }

 private:
  double sideways_;
  double lengthways_;
  bool with_image_;
};

class PointShuffle final : public Transform {
 public:
  explicit PointShuffle(const Options& /*options*/) {}

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& points = points_of(sample);
    points = points.index_select(0, at::tensor(random.permutation(points.size(0))));
  }
};

}  // namespace

void register_augmentations(Registry& registry) {
  registry.add<Transform, GlobalRotScaleTrans>("mmdet3d.GlobalRotScaleTrans");
  registry.add<Transform, RandomFlip3d>("mmdet3d.RandomFlip3D");
  registry.add<Transform, PointShuffle>("mmdet3d.PointShuffle");
}

}  // namespace keel::detection3d
