#include "models/tasks/detection3d/data/frames.h"

#include <algorithm>
#include <set>

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/data/class_names.h"
#include "models/image/picture.h"
#include "models/tasks/detection3d/data/pictures.h"
#include "models/tasks/detection3d/fields.h"
#include "runtime/core/checksum.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset_options.h"

namespace keel::detection3d {
namespace {

// The three classes that KITTI scores, in MMDetection3D's order, then any others. A small dataset
// may lack one of the three, so each is listed unless the labels spell it in another case.
std::vector<std::string> classes_in(const std::vector<Frame>& frames) {
  std::set<std::string> found;
  for (const Frame& frame : frames) {
    for (const Label& label : frame.labels) found.insert(label.name);
  }
  found.erase(kDontCare);
  std::vector<std::string> names;
  for (const std::string name : {"Pedestrian", "Cyclist", "Car"}) {
    const auto is_alike = [&](const auto& other) { return lower_case(other) == lower_case(name); };
    if (found.erase(name) > 0 || std::ranges::none_of(found, is_alike)) names.push_back(name);
  }
  names.insert(names.end(), found.begin(), found.end());
  return names;
}

bool holds_a_point(const at::Tensor& box, const at::Tensor& points) {
  const auto own = box.accessor<float, 1>();
  const at::Tensor offsets = points.narrow(1, 0, 3) - box.narrow(0, 0, 3);
  const at::Tensor x = offsets.select(1, 0);
  const at::Tensor y = offsets.select(1, 1);
  const at::Tensor z = offsets.select(1, 2);
  const at::Tensor along = x * std::cos(own[6]) + y * std::sin(own[6]);
  const at::Tensor across = y * std::cos(own[6]) - x * std::sin(own[6]);
  return (along.abs().le(own[3] / 2) & across.abs().le(own[4] / 2) & z.ge(0) & z.le(own[5]))
      .any()
      .item<bool>();
}

}  // namespace

at::Tensor& points_of(Sample& sample) {
  if (at::Tensor* points = sample.fields.find(kPoints)) return *points;
  throw InputError("the points are not loaded\nStart the pipeline with LoadPointsFromFile.");
}

Frames::Frames(const Options& options, const Context& context)
    : pipeline_(options, context),
      test_mode_(options.get_or("test_mode", false)),
      rejects_empty_(options.get_or("filter_empty_gt", true) && !test_mode_) {}

void Frames::finish(const Options& options, const Context& context, std::string source,
                    std::vector<Frame> frames, bool crops_to_camera) {
  source_ = std::move(source);
  frames_ = std::move(frames);
  crops_to_camera_ = crops_to_camera;
  if (frames_.empty()) options.fail({}, fmt::format("has no samples\n{} has no frames.", source_));
  const std::vector<std::string> present = classes_in(frames_);
  class_names_ = choose_class_names(options, context, {source_, present});
  items_ = read_indices(options, std::ssize(frames_));
  if (items_.empty()) options.fail("indices", "leaves no samples");

  bool has_objects = false;
  for (std::int64_t index = 0; index < size(); ++index) {
    report_flaws(frame(index));
    has_objects = has_objects || !categories(index).empty();
  }
  if (!has_objects && !test_mode_ && context.class_names.empty()) {
    options.fail({}, fmt::format("has no boxes to learn from\n{} has no objects of the classes {}.",
                                 source_, abridged(class_names_)));
  }
}

void Frames::report_flaws(const Frame& frame) {
  for (std::int64_t number = 1; const Label& label : frame.labels) {
    const std::string place = fmt::format("object {}, a {}", number++, label.name);
    if (std::ranges::count(class_names_, label.name) == 0) continue;
    if (!label.is_solid()) {
      report({frame.cloud_path, "box with a side that is not positive, dropped", place});
    } else if (label.bottom - label.top <= 1) {
      report({frame.cloud_path, "no outline in the image, so learnt but not scored", place});
    }
  }
}

Sample Frames::load(std::int64_t index, RandomKey key) const {
  Sample sample{.name = name(index), .record = record(index)};
  blame(sample.name, [&] {
    sample.fields[kProjection] = frame(index).lidar_to_image();
    fill(frame(index), sample);
    pipeline_.apply(sample, key);
    points_of(sample);
  });
  if (const at::Tensor* labels = sample.fields.find(kLabels);
      rejects_empty_ && labels && labels->eq(kOtherClass).all().item<bool>()) {
    throw RejectedSample(fmt::format(
        "{}: has no box in range\nTo keep such frames, give the dataset `filter_empty_gt: false`.",
        sample.name));
  }
  return sample;
}

std::vector<std::int64_t> Frames::categories(std::int64_t index) const {
  return record_of(index).objects().second;
}

void Frames::check_labels(std::int64_t class_count) const {
  for (std::int64_t index = 0; index < size(); ++index) {
    for (const std::int64_t label : categories(index)) {
      if (label < class_count) continue;
      throw InputError(
          "{}: frame {} has a {}, which is class {}, and the model has {} classes\n"
          "Set num_classes to {}, or list fewer of these in metainfo.classes: {}",
          source_, frame(index).id, class_names_[label], label, class_count, class_names_.size(),
          abridged(class_names_));
    }
  }
}

std::string Frames::annotation_checksum() const {
  Checksum checksum;
  for (std::int64_t index = 0; index < size(); ++index) {
    for (const Label& own : frame(index).labels) {
      checksum.add_numbers(own.height, own.width, own.length, own.x, own.y, own.z, own.rotation);
    }
    const at::Tensor calibration = frame(index).lidar_to_camera.contiguous();
    checksum.add({static_cast<const char*>(calibration.const_data_ptr()), calibration.nbytes()});
  }
  return checksum.text();
}

std::string Frames::why_blank(std::int64_t /*index*/, const Sample& sample) const {
  const at::Tensor& points = sample.fields.at(kPoints);
  if (points.size(0) == 0) {
    return "has no point in range and in the camera's view.\nPoints must be in metres, with x "
           "forward, y to the left and z up.";
  }
  const at::Tensor* boxes = sample.fields.find(kBoxes);
  const auto is_seen = [&](const at::Tensor& box) { return holds_a_point(box, points); };
  // If the dataset has only one box, an empty box proves nothing: it may be hidden or far away.
  if (!boxes || boxes->size(0) * size() < 2 || std::ranges::any_of(boxes->unbind(), is_seen)) {
    return {};
  }
  return "has no point in any of its boxes.\nPoints and labels must be in metres, and the labels "
         "in the camera's axes, which the calibration turns into the lidar's.";
}

Measurements Frames::measure(std::int64_t index, const Sample& sample) const {
  Measurements sizes = sample.fields.contains(kImage) ? measure_image(sample) : Measurements();
  sizes["points in use"] = {static_cast<double>(sample.fields.at(kPoints).size(0))};
  if (const at::Tensor* dropped = sample.fields.find(kBadPoints)) {
    sizes["points not finite"] = {dropped->item<double>()};
  }
  const std::vector<Label> objects = record_of(index).objects().first;
  sizes["boxes per frame"] = {static_cast<double>(objects.size())};
  for (const Label& object : objects) {
    sizes["box length, cm"].push_back(100 * object.length);
    sizes["box width, cm"].push_back(100 * object.width);
    sizes["box height, cm"].push_back(100 * object.height);
  }
  return sizes;
}

std::string Frames::picture(std::int64_t /*index*/, const Sample& sample) const {
  return draw_frame(sample, class_names_);
}

}  // namespace keel::detection3d
