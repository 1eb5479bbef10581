#include "models/image/image.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

// A crop, so that its rows lie apart.
at::Tensor random_crop_of_bytes(std::int64_t channels, Random& random) {
  const at::Tensor whole =
      at::randint(256, {50, 50, channels}, make_generator(RandomKey(random.bits())), at::kByte);
  return crop(whole, {3, 5, {1 + random.below(47), 1 + random.below(45)}});
}

TEST(ResizeProperty, BytesAreTheRoundedFloatsOnEveryInstructionSet) {
  Random random{RandomKey(11)};
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 60; ++trial) {
      const at::Tensor image = random_crop_of_bytes(1 + trial % 6, random);
      const Size size{1 + random.below(90), 1 + random.below(90)};
      const Resampling how{random.chance(0.5) ? Resampling::Filter::bilinear
                                              : Resampling::Filter::bicubic};
      const at::Tensor exact = resize(image.to(at::kDouble), size, how).clamp(0, 255);
      // OpenCV's bilinear rounds its weights, and truncates twice before it rounds.
      const double most = how.filter == Resampling::Filter::bilinear ? 0.9 : 0.501;
      EXPECT_LT((resize(image, size, how) - exact).abs().max().item<double>(), most)
          << image.sizes() << " to " << exact.sizes();
    }
  });
}

TEST(MirrorProperty, IsAFlipOfTheColumns) {
  Random random{RandomKey(12)};
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 20; ++trial) {
      const at::Tensor image = random_crop_of_bytes(trial % 2 == 0 ? 3 : 1, random);
      EXPECT_TRUE(mirror(image).equal(image.flip(1)));
      EXPECT_TRUE(mirror(image.transpose(0, 1)).equal(image.transpose(0, 1).flip(1)));
    }
  });
}

}  // namespace
}  // namespace keel
