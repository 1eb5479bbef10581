#include "models/image/formats.h"

#include "models/image/decode.h"
#include "models/image/opencv.h"
#include "models/image/picture.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

using namespace std::string_literals;

// Numbers of `size` bytes each, with the low byte first.
std::string little(int size, const std::vector<std::uint32_t>& numbers) {
  std::string bytes;
  for (const std::uint32_t number : numbers) {
    for (int i = 0; i < size; ++i) bytes += static_cast<char>(number >> (8U * i));
  }
  return bytes;
}

std::string tiff(const std::map<std::uint32_t, std::uint32_t>& tags, const std::string& pixels) {
  const auto size = static_cast<std::uint32_t>(pixels.size());
  std::map<std::uint32_t, std::uint32_t> all = tags;
  all.insert({{256, 2}, {257, 1}, {258, 8}, {262, 2}, {273, 8}, {277, 3}, {279, size}});
  std::string bytes = "II*\0"s + little(4, {8 + size}) + pixels;
  bytes += little(2, {static_cast<std::uint32_t>(all.size())});
  for (const auto& [tag, value] : all) bytes += little(2, {tag, 3}) + little(4, {1, value});
  return bytes;
}

std::string bmp(std::uint32_t side = 0) {
  return "BM" + little(4, {62, 0, 54, 40, side ? side : 2, side ? side : 1}) + little(2, {1, 24}) +
         std::string(24, '\0') + little(1, {51, 0, 255, 255, 102, 0, 0, 0});
}

// Each shows the same two pixels, whose red, green and blue are 255, 0, 51 and 0, 102, 255.
Named<std::string> two_pixel_files() {
  const std::string rgb = little(1, {255, 0, 51, 0, 102, 255});
  return {
      {"BMP", bmp()},
      {"GIF", "GIF89a" + little(2, {2, 1, 0x80}) + '\0' + rgb + ',' + little(2, {0, 0, 2, 1}) +
                  little(1, {0, 2, 2, 0x44, 0x0a, 0, ';'})},
      {"PPM", "P6 2 1 255\n" + rgb},
      {"PPM of few levels", "P6\n# 7 by 7\n2 1\n5\n" + little(1, {5, 0, 1, 0, 2, 5})},
      {"PPM of 12 bits", "P6 2 1 4095\n\x0f\xff\0\0\x03\x33\0\0\x06\x66\x0f\xff"s},
      {"TIFF", tiff({}, rgb)},
      {"TIFF of 16 bits", tiff({{258, 16}}, little(2, {65535, 0, 13107, 0, 26214, 65535}))},
      {"TIFF with alpha", tiff({{277, 4}, {338, 2}}, little(1, {255, 0, 51, 0, 0, 102, 255, 99}))},
      {"WebP", "RIFF" + little(4, {32}) + "WEBPVP8L" +
                   little(4, {0x14, 0x12f, 0x66300f00, 0xe619fffb, 0x542d0ff9, 0x1ffa220})}};
}

class OtherFormats : public testing::Test {
 protected:
  void SetUp() override {
    if (has_opencv()) return;
    EXPECT_THAT(refusal([] { decode_image(bmp()); }), mentions("BMP", "without OpenCV"));
    GTEST_SKIP() << "built without OpenCV";
  }

  const at::Tensor expected = at::tensor({51, 0, 255, 255, 102, 0}, at::kByte).view({1, 2, 3});
};

TEST_F(OtherFormats, GiveTheSameBgrAndGrey) {
  for (const auto& [name, bytes] : two_pixel_files()) {
    EXPECT_EQ(read_image_header(bytes).size, (Size{1, 2})) << name;
    EXPECT_TRUE(decode_image(bytes).equal(expected)) << name;
    EXPECT_TRUE(decode_image(bytes, {.grey = true}).equal(bgr_to_grey(expected))) << name;
  }
}

TEST_F(OtherFormats, NoFileIsPaddedAndNoDamageCrashes) {
  Random random(RandomKey(12));
  const auto outcome = [](const std::string& bytes) -> std::optional<at::Tensor> {
    try {
      return decode_image(bytes);
    } catch (const InputError&) {
      return std::nullopt;
    }
  };
  for (const auto& [name, bytes] : two_pixel_files()) {
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_TRUE(outcome(bytes.substr(0, size)).value_or(expected).equal(expected))
          << name << size;
    }
    for (int trial = 0; trial < 200; ++trial) {
      std::string damaged = bytes;
      damaged[random.below(std::ssize(bytes))] = static_cast<char>(random.bits());
      EXPECT_EQ(outcome(damaged).value_or(expected).size(2), 3) << name << trial;
    }
  }
}

TEST_F(OtherFormats, AreRefusedPastTheLimitBeforeDecoding) {
  for (const std::string& bytes :
       {bmp(20000), "P5 20000 20000 255\n"s, tiff({{256, 20000}, {257, 20000}}, "ab"),
        "GIF89a" + little(2, {20000, 20000, 0}),
        "RIFF" + little(4, {22}) + "WEBPVP8X" + little(4, {10, 0}) + little(3, {19999, 19999})}) {
    EXPECT_THAT(refusal([&] { decode_image(bytes); }), mentions("20000 x 20000", "limit"));
  }
}

TEST(Formats, SayWhatAFileIsIfNotAnImage) {
  for (const auto& [file, message] :
       Named<std::string>{{"", "the file is empty"},
                          {"version https://git-lfs", "git lfs pull"},
                          {"....ftypheic", "HEIC"},
                          {"RIFF....WAVE", "not a JPEG, PNG"},
                          {"GIF89a", "the GIF is damaged or cut short"},
                          {tiff({{339, 3}}, "ab"), "floating-point"}}) {
    EXPECT_THAT(refusal([&bytes = file] { read_image_header(bytes); }), mentions(message));
  }
}

TEST(Picture, EnlargesASmallImageAndKeepsFramesWithinIt) {
  Picture picture(at::full({20, 40, 1}, 300.0), {"cat"});
  picture.frame({10, 5}, {90, 15}, 0, /*ignored=*/true);
  const at::Tensor shown = decode_image(picture.to_png());
  ASSERT_EQ(size_of(shown), (Size{200, 400}));
  const auto [first, last] = (shown.select(2, 0) < 255).nonzero().aminmax(0);
  EXPECT_TRUE(first.equal(at::tensor({50L, 100L})));
  EXPECT_TRUE(last.equal(at::tensor({151L, 399L})));
  EXPECT_EQ(shown[100][200][0].item<int>(), 255);

  picture.caption({39, 19}, 0);
  EXPECT_EQ(!decode_image(picture.to_png()).equal(shown), has_opencv());
}

}  // namespace
}  // namespace keel
