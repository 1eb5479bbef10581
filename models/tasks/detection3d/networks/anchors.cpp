#include "models/tasks/detection3d/networks/anchors.h"

#include <numbers>

#include <ATen/ATen.h>

#include "models/tasks/detection3d/space.h"
#include "runtime/device/transfer.h"

namespace keel::detection3d {
namespace {

struct Parts {
  explicit Parts(const at::Tensor& boxes)
      : ground(boxes.narrow(-1, 0, 2)),
        z(boxes.narrow(-1, 2, 1)),
        sides(boxes.narrow(-1, 3, 3)),
        height(boxes.narrow(-1, 5, 1)),
        yaw(boxes.narrow(-1, 6, 1)) {}

  at::Tensor middle() const { return z + height / 2; }
  at::Tensor diagonal() const {
    return (sides.narrow(-1, 0, 1).square() + sides.narrow(-1, 1, 1).square()).sqrt();
  }

  at::Tensor ground;
  at::Tensor z;
  at::Tensor sides;
  at::Tensor height;
  at::Tensor yaw;
};

}  // namespace

AnchorGrid::AnchorGrid(const Options& options, bool is_centred)
    : is_centred_(is_centred),
      sizes_(options.get_or<std::vector<std::vector<double>>>("sizes", {{3.9, 1.6, 1.56}},
                                                              {1e-3, 1e3})),
      ranges_(options.get<std::vector<std::vector<double>>>("ranges", kMetres)),
      rotations_(options.get_or<std::vector<double>>("rotations", {0, 1.5707963}, {-100, 100})) {
  if (is_centred) options.supports_only("align_corner", "false");
  options.supports_only("scales", "[1]");
  options.supports_only("custom_values", "[]");
  options.inapplicable({"reshape_out", "size_per_range"});
  const auto all_have = [](const auto& lists, std::size_t count) {
    return std::ranges::all_of(lists, [&](const auto& list) { return list.size() == count; });
  };
  if (!all_have(sizes_, 3)) options.fail("sizes", "must each be a length, a width and a height");
  if (per_cell() < 1 || per_cell() > 256) options.fail({}, "must give each cell 1 to 256 anchors");
  if (ranges_.size() == 1) ranges_.resize(sizes_.size(), ranges_[0]);
  if (ranges_.size() != sizes_.size() || !all_have(ranges_, 6)) {
    options.fail("ranges", "must have one list of six numbers, or one for each of the sizes");
  }
}

// The arithmetic is upstream's, in float32, since an anchor's last bit can decide a tie.
const at::Tensor& AnchorGrid::over(const at::Tensor& map) const {
  if (anchors_.defined()) return anchors_;
  const at::Tensor all =
      at::empty({map.size(2), map.size(3), size_count(), std::ssize(rotations_), 7});
  for (std::int64_t i = 0; i < size_count(); ++i) {
    const at::Tensor own = all.select(2, i);
    const auto steps = [&](int axis, std::int64_t count) {
      const at::Tensor places =
          at::linspace(static_cast<float>(ranges_[i][axis]),
                       static_cast<float>(ranges_[i][axis + 3]), count + (is_centred_ ? 1 : 0));
      return is_centred_ ? places.slice(0, 0, -1) + (places[1] - places[0]) / 2 : places;
    };
    own.select(3, 0).copy_(steps(0, map.size(3)).view({1, -1, 1}));
    own.select(3, 1).copy_(steps(1, map.size(2)).view({-1, 1, 1}));
    own.select(3, 2).fill_(steps(2, 1)[0]);
    own.narrow(3, 3, 3).copy_(at::tensor(sizes_[i]));
    own.select(3, 6).copy_(at::tensor(rotations_));
  }
  return anchors_ = upload(all.flatten(0, 1), map.device());
}

at::Tensor CuboidCoder::encode(const at::Tensor& anchors, const at::Tensor& boxes) {
  const Parts from(anchors);
  const Parts to(boxes);
  return at::cat(
      {(to.ground - from.ground) / from.diagonal(), (to.middle() - from.middle()) / from.height,
       (to.sides / from.sides).log(), to.yaw - from.yaw},
      -1);
}

at::Tensor CuboidCoder::decode(const at::Tensor& anchors, const at::Tensor& codes) {
  const Parts from(anchors);
  const Parts code(codes);
  const at::Tensor sides = code.sides.exp() * from.sides;
  return at::cat({code.ground * from.diagonal() + from.ground,
                  code.z * from.height + from.middle() - sides.narrow(-1, 2, 1) / 2, sides,
                  code.yaw + from.yaw},
                 -1);
}

at::Tensor nearest_rectangles(const at::Tensor& boxes) {
  const Parts box(boxes);
  const at::Tensor is_across =
      limit_period(box.yaw, 0.5, std::numbers::pi).abs() > std::numbers::pi / 4;
  const at::Tensor floor = box.sides.narrow(-1, 0, 2);
  const at::Tensor reach = at::where(is_across, floor.flip(-1), floor) / 2;
  return at::cat({box.ground - reach, box.ground + reach}, -1);
}

}  // namespace keel::detection3d
