#include "models/tasks/detection3d/networks/cloud.h"

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/ops/boxes/matching_kernel.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/space.h"

namespace keel::detection3d {
namespace {

constexpr const char* kSamples = "point_samples";
constexpr const char* kVoxels = "point_voxels";
constexpr const char* kPlaces = "voxel_places";
constexpr const char* kPixels = "point_pixels";

// A position, in image widths, so far outside the image that a point there reads no features.
constexpr double kFarOutside = 1000;

std::array<double, 3> read_voxel_size(const Options& options) {
  if (!options.has("voxel_size")) options.fail_missing("voxel_size");
  const auto sides = options.tuple<double>("voxel_size", {0, 0, 0}, {1e-4, 1e4});
  return {sides[0], sides[1], sides[2]};
}

at::Tensor find_pixels(std::span<const Sample> samples, const Voxelized& cloud,
                       const at::Tensor& images) {
  const at::Tensor size = at::tensor({images.size(2), images.size(1)});
  std::vector<at::Tensor> parts;
  for (const Sample& sample : samples) {
    const at::Tensor places = project(sample.fields.at(kProjection),
                                      cloud.points.index({cloud.clouds == std::ssize(parts)}));
    const at::Tensor is_ahead = places.narrow(1, 2, 1).gt(0);
    parts.push_back(at::where(is_ahead, places.narrow(1, 0, 2) / size, kFarOutside));
  }
  return at::cat(parts).clamp_(-kFarOutside, kFarOutside);
}

}  // namespace

VoxelGrid read_grid(const Options& preprocessor) {
  preprocessor.supports_only("voxel", "true");
  // Upstream defaults to hard voxels. A config that means those sets `max_num_points`, which is
  // refused below.
  preprocessor.supports_only("voxel_type", "dynamic");
  const Options layer = preprocessor.required_section("voxel_layer");
  layer.supports_only("max_num_points", "-1");
  layer.inapplicable({"max_voxels", "deterministic"});
  const Region range = Region::read(layer, "point_cloud_range");
  const VoxelGrid grid{range.low, range.high, read_voxel_size(layer)};
  const Zyx shape = grid.shape();
  if (std::ranges::min(shape) < 1 || std::ranges::max(shape) >= kMaxGridSide) {
    layer.fail("voxel_size",
               fmt::format("cuts point_cloud_range into {} voxels along z, y and x, and "
                           "each must be from 1 to {}",
                           shape, kMaxGridSide - 1));
  }
  return grid;
}

void require_grid(const Options& part, const VoxelGrid& grid) {
  constexpr const char* kProblem =
      "differs from data_preprocessor.voxel_layer's\nIt may be left out.";
  if (part.has("voxel_size") && read_voxel_size(part) != grid.voxel)
    part.fail("voxel_size", kProblem);
  if (!part.has("point_cloud_range")) return;
  const Region range = Region::read(part, "point_cloud_range");
  if (range.low != grid.low || range.high != grid.high) part.fail("point_cloud_range", kProblem);
}

Sites Cloud::collate(std::span<const Sample> samples, const VoxelGrid& grid, const Zyx& room,
                     Fields& batch) {
  std::vector<at::Tensor> clouds;
  for (const Sample& sample : samples) clouds.push_back(sample.fields.at(kPoints));
  const Voxelized cloud = voxelize(clouds, grid, room);
  std::vector<std::int64_t> places;
  for (std::int64_t row = 0; row < cloud.sites.size(); ++row) {
    const auto [z, y, x] = cloud.sites[row].place;
    places.insert(places.end(), {x, y, z});
  }
  batch[kPoints] = cloud.points;
  batch[kSamples] = cloud.clouds;
  batch[kVoxels] = cloud.voxels;
  batch[kPlaces] = at::tensor(places).view({cloud.sites.size(), 3});
  if (batch.contains(kImage)) batch[kPixels] = find_pixels(samples, cloud, batch.at(kImage));
  return cloud.sites;
}

Cloud Cloud::of(const Fields& batch) {
  return {batch.at(kPoints), batch.at(kSamples), batch.at(kVoxels), batch.at(kPlaces),
          batch.contains(kPixels) ? batch.at(kPixels) : at::Tensor()};
}

void Objects::collate(std::span<const Sample> samples, Fields& batch) {
  // The extra entry is padding, so that a batch without objects still has one to index.
  std::vector boxes(samples.size() + 1, at::ones({1, 7}));
  std::vector labels(samples.size() + 1, at::full({1}, kNoObject, at::kLong));
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (!samples[i].fields.contains(kBoxes)) return;
    boxes[i] = samples[i].fields.at(kBoxes);
    const at::Tensor& own = samples[i].fields.at(kLabels);
    labels[i] = own.masked_fill(own == kOtherClass, kPastAllClasses);
  }
  batch[kBoxes] = at::pad_sequence(boxes, /*batch_first=*/true, 1).slice(0, 0, -1);
  batch[kLabels] = at::pad_sequence(labels, /*batch_first=*/true, kNoObject).slice(0, 0, -1);
}

Objects Objects::of(const Fields& batch) {
  if (batch.contains(kBoxes)) return {batch.at(kBoxes), batch.at(kLabels)};
  throw InputError(
      "the training samples have no boxes\nAdd LoadAnnotations3D to train_dataloader's pipeline.");
}

}  // namespace keel::detection3d
