// The transforms that draw no random numbers.
#include <numbers>

#include <ATen/ATen.h>

#include "models/tasks/detection3d/data/frames.h"
#include "models/tasks/detection3d/data/kitti_files.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/parts.h"
#include "models/tasks/detection3d/space.h"

namespace keel::detection3d {
namespace {

at::Tensor rows_where(const at::Tensor& rows, const at::Tensor& kept) {
  return rows.index_select(0, kept.nonzero().flatten());
}

class LoadPointsFromFile final : public Transform {
 public:
  explicit LoadPointsFromFile(const Options& options) : columns_(options) {
    options.one_of("coord_type", {"LIDAR"});
    options.supports_only("backend_args", "null");
    for (const char* key : {"shift_height", "use_color", "norm_intensity", "norm_elongation"}) {
      options.supports_only(key, "false");
    }
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const std::string* path = sample.texts.find(kPointsPath);
    if (!path) {
      throw InputError(
          "this dataset has no files of points\nRemove LoadPointsFromFile from its pipeline.");
    }
    const at::Tensor points = columns_.read(*path);
    at::Tensor kept = points.isfinite().all(1);
    sample.fields[kBadPoints] = points.size(0) - kept.sum();
    if (const FrameRecord record = FrameRecord::of(sample.record); record.crops_to_camera) {
      kept &= is_in_view(record.frame->lidar_to_image(), record.frame->image_size, points);
    }
    sample.fields[kPoints] = rows_where(points, kept);
  }

 private:
  PointColumns columns_;
};

class LoadAnnotations3d final : public Transform {
 public:
  explicit LoadAnnotations3d(const Options& options)
      : with_others_(options.get_or("with_other_classes", false)) {
    options.supports_only("with_bbox_3d", "true");
    options.supports_only("with_label_3d", "true");
    options.supports_only("backend_args", "null");
    options.inapplicable({"with_bbox", "with_label"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const FrameRecord record = FrameRecord::of(sample.record);
    const auto [objects, classes] = record.objects(with_others_);
    sample.fields[kBoxes] = record.frame->boxes_of(objects).to(at::kFloat);
    sample.fields[kLabels] = at::tensor(classes);
  }

 private:
  bool with_others_;
};

const at::Tensor& boxes_in(const Sample& sample) {
  if (const at::Tensor* boxes = sample.fields.find(kBoxes)) return *boxes;
  throw InputError(
      "the boxes are not loaded\nPut LoadAnnotations3D before the filters of objects.");
}

void keep_objects(Sample& sample, const at::Tensor& kept) {
  for (const char* name : {kBoxes, kLabels})
    sample.fields[name] = rows_where(sample.fields[name], kept);
}

class PointsRangeFilter final : public Transform {
 public:
  explicit PointsRangeFilter(const Options& options)
      : range_(Region::read(options, "point_cloud_range")) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    at::Tensor& points = points_of(sample);
    points = rows_where(points, range_.holds(points));
  }

 private:
  Region range_;
};

class ObjectRangeFilter final : public Transform {
 public:
  explicit ObjectRangeFilter(const Options& options)
      : range_(Region::read(options, "point_cloud_range")) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    keep_objects(sample, range_.holds(boxes_in(sample), 2));
    const at::Tensor yaw = boxes_in(sample).select(1, 6);
    yaw.copy_(limit_period(yaw, 0.5, 2 * std::numbers::pi));
  }

 private:
  Region range_;
};

// Filters by class name. Upstream ignores the names, and keeps the first n classes for n names.
class ObjectNameFilter final : public Transform {
 public:
  explicit ObjectNameFilter(const Options& options)
      : names_(options.get<std::vector<std::string>>("classes")) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const at::Tensor kept = at::zeros({boxes_in(sample).size(0)}, at::kBool);
    for (std::int64_t label = 0; const auto& name : *FrameRecord::of(sample.record).class_names) {
      if (std::ranges::count(names_, name) > 0)
        kept.logical_or_(sample.fields.at(kLabels) == label);
      ++label;
    }
    keep_objects(sample, kept);
  }

 private:
  std::vector<std::string> names_;
};

// The wrapper of upstream's test pipelines, which sets the scales and flips of the steps inside it.
class MultiScaleFlipAug3d final : public Transform {
 public:
  MultiScaleFlipAug3d(const Options& options, const Context& context)
      : pipeline_(read_steps(options, context.registry)) {
    options.supports_only("flip", "false");
    options.inapplicable({"flip_direction", "pcd_horizontal_flip", "pcd_vertical_flip"});
    if (options.one_or_many<double>("pts_scale_ratio", {1}) != std::vector{1.0}) {
      options.fail("pts_scale_ratio", "must be 1, since Keel tests on one view of a cloud");
    }
  }

  void apply(Sample& sample, Random& random) const override { pipeline_.apply(sample, random); }

 private:
  static Pipeline read_steps(const Options& options, const Registry& registry) {
    const Node* scale = options.take("img_scale");
    if (!options.has("transforms")) options.fail_missing("transforms");
    Node steps = *options.take("transforms");
    for (std::size_t i = 0; Node* step = steps.child(std::to_string(i)); ++i) {
      const Node* type = step->child("type");
      if (!type || !type->get_if<std::string>()) continue;
      const std::string name(unscoped(*type->get_if<std::string>()));
      Node::Map& own = *step->get_if<Node::Map>();
      if (name == "Resize" && scale) own["scale"] = *scale;
      if (name == "GlobalRotScaleTrans") own["scale_ratio_range"] = {Node::List(2, {1.0})};
      if (name != "RandomFlip3D") continue;
      own.erase("flip_ratio_bev_horizontal");
      own.erase("flip_ratio_bev_vertical");
    }
    const std::string path = options.path("transforms");
    const Node holder{Node::Map{{path, steps}}, steps.origin};
    const Options changed(holder);
    changed.set_scope(options.scope());
    return {changed.sections(path), registry};
  }

  Pipeline pipeline_;
};

// Does nothing. Upstream needs this step to wrap a sample for the model, and Keel does not.
class Pack3dDetInputs final : public Transform {
 public:
  explicit Pack3dDetInputs(const Options& options) { options.inapplicable({"keys", "meta_keys"}); }

  void apply(Sample& sample, Random& /*random*/) const override { points_of(sample); }
};

}  // namespace

void register_loading(Registry& registry) {
  registry.add<Transform, LoadPointsFromFile>("mmdet3d.LoadPointsFromFile");
  registry.add<Transform, LoadAnnotations3d>("mmdet3d.LoadAnnotations3D");
  registry.add<Transform, PointsRangeFilter>("mmdet3d.PointsRangeFilter");
  registry.add<Transform, ObjectRangeFilter>("mmdet3d.ObjectRangeFilter");
  registry.add<Transform, ObjectNameFilter>("mmdet3d.ObjectNameFilter");
  registry.add<Transform, MultiScaleFlipAug3d>("mmdet3d.MultiScaleFlipAug3D");
  registry.add<Transform, Pack3dDetInputs>("mmdet3d.Pack3DDetInputs");
}

}  // namespace keel::detection3d
