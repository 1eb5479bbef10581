#include "models/tasks/detection3d/data/pictures.h"

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/image/picture.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/space.h"

namespace keel::detection3d {
namespace {

constexpr std::int64_t kPlanSide = 800;

// A projection that looks straight down, and fits the points into a square of that side.
at::Tensor view_from_above(const at::Tensor& points, std::int64_t side) {
  const at::Tensor places = at::cat({points.narrow(1, 0, 2), at::zeros({1, 2})}).to(at::kDouble);
  const at::Tensor centre = (places.amax(0) + places.amin(0)) / 2;
  const double half = static_cast<double>(side) / 2;
  const double zoom = half / ((places.amax(0) - centre).max().item<double>() + 2);
  const double column = half - zoom * centre[0].item<double>();
  const double row = half + zoom * centre[1].item<double>();
  return at::tensor({zoom, 0.0, 0.0, column, 0.0, -zoom, 0.0, row, 0.0, 0.0, 0.0, 1.0})
      .view({3, 4});
}

// Low points are blue and high ones yellow.
void plot(const at::Tensor& image, const at::Tensor& view, const at::Tensor& points) {
  const at::Tensor seen = is_in_view(view, size_of(image), points);
  const at::Tensor pixels = project(view, points.index({seen})).to(at::kLong);
  const at::Tensor level = ((points.index({seen}).select(1, 2) + 2) * 128).clamp(0, 255);
  image.index_put_({pixels.select(1, 1), pixels.select(1, 0)},
                   at::stack({255 - level, 96 + level * 0.6, level}, 1).to(at::kByte));
}

// The floor, the roof and the two ends of each box. The front has a cross, which from above is a
// line from the centre.
void draw_box(Picture& picture, const at::Tensor& places, std::int64_t label, bool from_above) {
  if (!is_finite(places) || places.select(1, 2).min().item<double>() <= 0) return;
  const auto corner = [at = places.accessor<double, 2>()](int i) {
    return Point{at[i][0], at[i][1]};
  };
  const auto between = [&](int a, int b) {
    return Point{(corner(a).x + corner(b).x) / 2, (corner(a).y + corner(b).y) / 2};
  };
  for (const auto& face : {std::array{0, 1, 2, 3}, {4, 5, 6, 7}, {1, 2, 6, 5}, {0, 7, 3, 4}}) {
    picture.outline(std::array{corner(face[0]), corner(face[1]), corner(face[2]), corner(face[3])},
                    label);
  }
  if (from_above) picture.outline(std::array{between(0, 2), between(0, 3)}, label);
  const at::Tensor top_left = places.amin(0);
  picture.caption({top_left[0].item<double>(), top_left[1].item<double>() - 2}, label);
}

}  // namespace

std::string draw_frame(const Sample& sample, const std::vector<std::string>& class_names) {
  const at::Tensor& points = sample.fields.at(kPoints);
  const auto draw = [&](const at::Tensor& image, const at::Tensor& view, bool from_above) {
    plot(image, view, points);
    Picture picture(image, class_names);
    const at::Tensor* boxes = sample.fields.find(kBoxes);
    for (std::int64_t i = 0; boxes && i < boxes->size(0); ++i) {
      const auto label = sample.fields.at(kLabels)[i].item<std::int64_t>();
      if (label == kOtherClass) continue;
      draw_box(picture, project(view, corners_of(boxes->narrow(0, i, 1))[0]), label, from_above);
    }
    return picture.pixels();
  };
  std::vector<at::Tensor> panels;
  if (const at::Tensor* image = sample.fields.find(kImage)) {
    const at::Tensor copy = image->clamp(0, 255).to(at::kByte).expand({-1, -1, 3}).contiguous();
    panels.push_back(draw(copy, sample.fields.at(kProjection), false));
  }
  panels.push_back(draw(at::zeros({kPlanSide, kPlanSide, 3}, at::kByte),
                        view_from_above(points, kPlanSide), true));
  const std::int64_t width = std::max(panels.front().size(1), kPlanSide);
  for (at::Tensor& panel : panels)
    panel = at::constant_pad_nd(panel, {0, 0, 0, width - panel.size(1)});
  return png_file_of(at::cat(panels));
}

}  // namespace keel::detection3d
