#include "models/tasks/detection3d/networks/cloud.h"

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/ops/boxes/matching_kernel.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/space.h"
#include "runtime/device/transfer.h"

namespace keel::detection3d {
namespace {

constexpr const char* kSamples = "point_samples";
constexpr const char* kVoxels = "point_voxels";
constexpr const char* kRanks = "point_ranks";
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

VoxelGrid read_grid(const Options& preprocessor, bool is_training) {
  preprocessor.supports_only("voxel", "true");
  const Options layer = preprocessor.required_section("voxel_layer");
  layer.inapplicable({"deterministic"});
  const Region range = Region::read(layer, "point_cloud_range");
  VoxelGrid grid{range.low, range.high, read_voxel_size(layer)};
  const auto most_points = layer.get_or<std::int64_t>("max_num_points", -1, {-1, 4096});
  if (preprocessor.one_of("voxel_type", {"hard", "dynamic"}) == "hard" && most_points != -1) {
    if (most_points == 0) layer.fail("max_num_points", "cannot be 0");
    const auto most = layer.one_or_many<std::int64_t>("max_voxels", {20'000}, kCount);
    if (most.empty() || most.size() > 2)
      layer.fail("max_voxels", "must be one number, or one for training and one for testing");
    grid.most_points = most_points;
    grid.most_voxels = is_training ? most.front() : most.back();
  } else {
    layer.supports_only("max_num_points", "-1");
    layer.inapplicable({"max_voxels"});
  }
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
  batch[kRanks] = cloud.ranks;
  batch[kPlaces] = at::tensor(places).view({cloud.sites.size(), 3});
  if (batch.contains(kImage)) batch[kPixels] = find_pixels(samples, cloud, batch.at(kImage));
  return cloud.sites;
}

Cloud Cloud::of(const Fields& batch) {
  return {batch.at(kPoints), batch.at(kSamples),
          batch.at(kVoxels), batch.at(kRanks),
          batch.at(kPlaces), batch.contains(kPixels) ? batch.at(kPixels) : at::Tensor()};
}

at::Tensor Cloud::offsets_from_means(c10::ScalarType dtype) const {
  const at::Tensor where = points.narrow(1, 0, 3).to(dtype);
  return where - pool_voxels(where, voxels, places.size(0), Pooling::mean).index_select(0, voxels);
}

at::Tensor Cloud::offsets_from_centres(const VoxelGrid& grid, c10::ScalarType dtype) const {
  const auto there = [&](at::ArrayRef<double> values) {
    return upload(at::tensor(values, dtype), points.device());
  };
  const at::Tensor centres = (places.to(dtype) + 0.5) * there(grid.voxel) + there(grid.low);
  return points.narrow(1, 0, 3).to(dtype) - centres.index_select(0, voxels);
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
