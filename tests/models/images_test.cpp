#include "keel/models.h"
#include "models/image/decode.h"
#include "models/image/image.h"
#include "runtime/data/transform.h"
#include "tests/models/encode.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

using testing::ElementsAre;

at::Tensor flat_image(const std::vector<std::uint8_t>& colour) {
  return at::tensor(colour, at::kByte).expand({16, 32, -1});
}

float largest_difference(const at::Tensor& a, const at::Tensor& b) {
  return (a.to(at::kFloat) - b.to(at::kFloat)).abs().max().item<float>();
}

TEST(Decode, GivesBgrFromEveryKindOfPng) {
  const at::Tensor rgba = at::randint(256, {5, 7, 4}, at::kByte);
  const at::Tensor grey = rgba.narrow(2, 0, 1);
  for (const int channels : {1, 2, 3, 4}) {
    const at::Tensor expected =
        channels < 3 ? grey.expand({5, 7, 3}) : rgba.narrow(2, 0, 3).flip(2);
    EXPECT_TRUE(decode_image(encode_png(rgba.narrow(2, 0, channels))).equal(expected)) << channels;
  }
  EXPECT_TRUE(decode_image(encode_png(grey), {.grey = true}).equal(grey));
}

TEST(Decode, GivesBgrFromEveryKindOfJpeg) {
  const auto error = [](const std::vector<std::uint8_t>& stored,
                        const std::vector<std::uint8_t>& bgr) {
    return largest_difference(decode_image(encode_jpeg(flat_image(stored))), flat_image(bgr));
  };
  EXPECT_LE(error({200, 100, 30}, {30, 100, 200}), 2);
  EXPECT_LE(error({77}, {77, 77, 77}), 1);
  EXPECT_LE(error({200, 100, 30, 128}, {15, 50, 100}), 2);
}

TEST(Decode, TurnsAPhotographUpright) {
  const at::Tensor stored = at::zeros({16, 32, 1}, at::kByte);
  crop(stored, {0, 0, {8, 8}}).fill_(255);
  // Where the stored top left corner belongs, as a row and a column, for orientations 1 to 8.
  const std::array<std::pair<int, int>, 8> corners{
      {{0, 0}, {0, -1}, {-1, -1}, {-1, 0}, {0, 0}, {0, -1}, {-1, -1}, {-1, 0}}};
  for (int orientation = 1; const auto& [row, column] : corners) {
    const std::string bytes = encode_jpeg(stored, orientation);
    const at::Tensor image = decode_image(bytes);
    EXPECT_EQ(image.size(0), orientation <= 4 ? 16 : 32);
    EXPECT_GT(image[row][column][0].item<int>(), 250) << orientation;
    EXPECT_GT(decode_image(bytes, {.orient = false})[0][0][0].item<int>(), 250);
    ++orientation;
  }
}

TEST(DecodeProperty, TruncatedFilesAreRefusedAndNoDamageCrashes) {
  const at::Tensor pixels = at::randint(256, {24, 24, 3}, at::kByte);
  Random random(RandomKey(10));
  for (const std::string& bytes : {encode_png(pixels), encode_jpeg(pixels, 6)}) {
    for (std::size_t size = 0; size + 32 < bytes.size(); size += 7) {
      EXPECT_THROW(decode_image(bytes.substr(0, size)), InputError) << size;
    }
    for (int trial = 0; trial < 500; ++trial) {
      std::string damaged = bytes;
      damaged[random.below(std::ssize(bytes))] = static_cast<char>(random.bits());
      try {
        EXPECT_EQ(decode_image(damaged).size(2), 3);
      } catch (const InputError& error) {
        EXPECT_STRNE(error.what(), "");
      }
    }
  }
}

TEST(Decode, RefusesAnImagePastTheLimitBeforeAllocatingIt) {
  std::string bytes = encode_jpeg(flat_image({1}));
  bytes.replace(bytes.find("\xff\xc0") + 5, 4, "\xf0\x01\xf0\x01");
  EXPECT_THAT(refusal([&] { decode_image(bytes); }), mentions("61441 x 61441", "limit"));
}

// A pipeline of one transform, applied to images whose pixels hold their own row and column.
class OnGrid {
 public:
  explicit OnGrid(const std::string& yaml) {
    Registry registry;
    register_models(registry);
    transform_ = registry.build<Transform>(InlineConfig(yaml).options, {registry});
  }

  at::Tensor operator()(Size size) {
    const auto grid = at::meshgrid({at::arange(size.height), at::arange(size.width)}, "ij");
    Sample sample{"grid", {{kImage, at::stack({grid[0], grid[1], grid[1]}, 2).to(at::kByte)}}};
    transform_->apply(sample, random);
    return image_of(sample);
  }

  Size any_size() { return {1 + random.below(200), 1 + random.below(200)}; }

  Random random{RandomKey(11)};

 private:
  std::unique_ptr<Transform> transform_;
};

TEST(GeometryProperty, RandomResizedCropKeepsToItsRanges) {
  OnGrid transform(
      "{type: RandomResizedCrop, scale: [200, 210], crop_ratio_range: [0.25, 0.5],"
      " interpolation: nearest}");
  for (int trial = 0; trial < 200; ++trial) {
    ASSERT_THAT(transform(transform.any_size()).sizes(), ElementsAre(200, 210, 3));
    const at::Tensor image = transform({100, 120});
    const at::Tensor extent = (image[-1][-1] - image[0][0]).to(at::kFloat) + 1;
    EXPECT_NEAR((extent[0] * extent[1]).item<float>() / 12000, 0.375, 0.135);
    EXPECT_NEAR(std::log((extent[1] / extent[0]).item<float>()), 0, std::log(4.0 / 3) + 0.03);
  }
}

TEST(GeometryProperty, RandomCropReachesEveryPlace) {
  OnGrid transform("{type: mmpretrain.RandomCrop, crop_size: [4, 5]}");
  std::set<std::pair<int, int>> corners;
  for (int trial = 0; trial < 300; ++trial) {
    const at::Tensor image = transform({6, 8});
    ASSERT_THAT(image.sizes(), ElementsAre(4, 5, 3));
    corners.emplace(image[0][0][0].item<int>(), image[0][0][1].item<int>());
  }
  EXPECT_EQ(corners.size(), 3 * 4);
  OnGrid padding("{type: mmpretrain.RandomCrop, crop_size: 100, pad_if_needed: true}");
  for (int trial = 0; trial < 100; ++trial) {
    ASSERT_THAT(padding(padding.any_size()).sizes(), ElementsAre(100, 100, 3));
  }
}

TEST(GeometryProperty, ResizingKeepsTheShapeAndCroppingTheCentre) {
  OnGrid edge("{type: ResizeEdge, scale: 32}");
  OnGrid fit("{type: Resize, scale: [90, 60], keep_ratio: true}");
  OnGrid centre("{type: CenterCrop, crop_size: 30}");
  for (int trial = 0; trial < 200; ++trial) {
    const Size size = edge.any_size();
    const auto [low, high] = std::minmax(size.height, size.width);
    const Size resized = size_of(edge(size));
    EXPECT_EQ(std::min(resized.height, resized.width), 32);
    EXPECT_EQ(std::max(resized.height, resized.width), 32 * high / low);
    const Size fitted = size_of(fit(size));
    const auto [shorter, longer] = std::minmax(fitted.height, fitted.width);
    EXPECT_TRUE((shorter == 60 && longer <= 90) || (shorter <= 60 && longer == 90));
    const at::Tensor rows = centre(size).select(2, 0).to(at::kDouble);
    EXPECT_NEAR(rows.mean().item<double>(), static_cast<double>(size.height - 1) / 2, 0.5);
  }
}

TEST(RandomFlip, FlipsAsOftenAsItSays) {
  OnGrid transform("{type: RandomFlip, prob: [0.5, 0.2], direction: [horizontal, vertical]}");
  at::Tensor corners = at::zeros({3});
  for (int trial = 0; trial < 2000; ++trial) corners += transform({2, 2})[0][0] / 2000;
  EXPECT_NEAR(corners[0].item<float>(), 0.2, 0.03);
  EXPECT_NEAR(corners[1].item<float>(), 0.5, 0.03);
}

}  // namespace
}  // namespace keel
