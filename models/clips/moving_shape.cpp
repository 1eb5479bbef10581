#include "models/clips/moving_shape.h"

#include <ATen/ATen.h>

#include "models/image/shapes.h"

namespace keel::clips {
namespace {

class PaintedFrames final : public FrameSource {
 public:
  PaintedFrames(std::vector<Box> places, std::int64_t side, RandomKey key)
      : places_(std::move(places)), side_(side), key_(key) {}

  std::int64_t count() const override { return std::ssize(places_); }

 private:
  at::Tensor read_next(std::span<const std::int64_t> later) override {
    Random random(key_.fold(later.front()));
    const at::Tensor image = noisy_background({side_, side_}, random);
    generated_shapes()[key_.bits() % generated_shapes().size()].paint(image, places_[later.front()],
                                                                      random);
    return image.flip(2);
  }

  std::vector<Box> places_;
  std::int64_t side_;
  RandomKey key_;
};

}  // namespace

std::vector<std::string> move_names() { return {"left", "right", "up", "down"}; }

MovingShape move_shape(const std::vector<std::int64_t>& moves, std::int64_t frames_per_move,
                       std::int64_t side, RandomKey key) {
  Random random(key.fold("path"));
  const std::int64_t size = side / 4;
  const std::int64_t room = side - size;
  std::vector<Box> places;
  std::vector<std::int64_t> corners;
  for (const std::int64_t move : moves) {
    const std::int64_t lane = random.below(room + 1);
    for (std::int64_t frame = 0; frame < frames_per_move; ++frame) {
      const std::int64_t gone = room * frame / (frames_per_move - 1);
      const std::int64_t along = move % 2 == 0 ? room - gone : gone;
      const Box& place =
          places.emplace_back(move < 2 ? lane : along, move < 2 ? along : lane, Size{size, size});
      corners.insert(corners.end(), {place.left, place.top});
    }
  }
  return {std::make_unique<PaintedFrames>(std::move(places), side, key),
          at::tensor(corners).view({-1, 1, 2}) + static_cast<float>(size - 1) / 2};
}

}  // namespace keel::clips
