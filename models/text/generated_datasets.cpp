// Numbers in the digits of a seven-segment display, on a noisy background, drawn from a seed.

#include <array>
#include <cmath>

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/image/decode.h"
#include "models/image/shapes.h"
#include "models/text/parts.h"
#include "models/text/text_images.h"

namespace keel::text {
namespace {

// A digit is drawn in a cell of 4 x 7 strokes, which includes the gap to the next digit.
constexpr std::int64_t kCellWidth = 4;
constexpr std::int64_t kCellHeight = 7;
constexpr std::array<Box, 7> kSegments{{{0, 0, {1, 3}},
                                        {0, 2, {4, 1}},
                                        {3, 2, {4, 1}},
                                        {6, 0, {1, 3}},
                                        {3, 0, {4, 1}},
                                        {0, 0, {4, 1}},
                                        {3, 0, {1, 3}}}};
constexpr std::array<unsigned, 10> kLit{0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f};

std::string random_number(std::int64_t digits, Random& random) {
  std::string number(digits, '0');
  for (char& digit : number) digit = static_cast<char>('0' + random.below(10));
  return number;
}

void write_number(const at::Tensor& image, const std::string& number, Box place, Random& random) {
  const std::int64_t stroke = place.size.height / kCellHeight;
  const std::int64_t ink = 200 + random.below(56);
  for (const char digit : number) {
    for (std::size_t i = 0; i < kSegments.size(); ++i) {
      if ((kLit[digit - '0'] >> i & 1U) == 0) continue;
      const auto [top, left, size] = kSegments[i];
      crop(image, {place.top + top * stroke,
                   place.left + left * stroke,
                   {size.height * stroke, size.width * stroke}})
          .fill_(ink);
    }
    place.left += kCellWidth * stroke;
  }
}

class GeneratedText : public TextImages {
 public:
  std::string file(std::int64_t /*index*/) const final { return {}; }

 protected:
  GeneratedText(const Options& options, const Context& context)
      : TextImages(options, context),
        count_(options.get<std::int64_t>("size", {1, 1e7})),
        seed_(options.get_or<std::int64_t>("seed", 0, kNonNegative)) {}

  std::int64_t count() const { return count_; }
  std::string name_of(std::string_view kind, std::int64_t item) const {
    return fmt::format("{}-{}[{}]", kind, seed_, item);
  }
  static Random random_for(const std::string& name, std::string_view purpose) {
    return Random(RandomKey().fold(name).fold(purpose));
  }

 private:
  std::int64_t count_;
  std::int64_t seed_;
};

// Square pages with a number in most of their rows. One number in ten is ignored.
class GeneratedPages final : public GeneratedText {
 public:
  GeneratedPages(const Options& options, const Context& context) : GeneratedText(options, context) {
    constexpr std::int64_t kRow = 32;
    const auto side = options.get_or<std::int64_t>("image_size", 96, {64, 4096});
    for (std::int64_t item = 0; item < count(); ++item) {
      TextImage page{name_of("pages", item), {side, side}};
      Random random = random_for(page.name, "layout");
      for (std::int64_t row = 0; row + kRow <= side; row += kRow) {
        if (random.chance(0.2)) continue;
        const std::int64_t stroke = 2 + random.below(2);
        const std::string number = random_number(2 + random.below(4), random);
        const Size size{kCellHeight * stroke, (std::ssize(number) * kCellWidth - 1) * stroke};
        const Box place = random_box({kRow - 4, side}, size, random);
        const Point corner{static_cast<double>(place.left), static_cast<double>(row + place.top)};
        page.regions.push_back({rectangle(corner, {corner.x + static_cast<double>(size.width),
                                                   corner.y + static_cast<double>(size.height)}),
                                number, random.chance(0.1)});
      }
      add_image(std::move(page));
    }
    finish(options, context);
  }

 private:
  void fill(std::int64_t /*number*/, Sample& sample) const override {
    const TextImage& page = text_image_of(sample.record);
    Random random = random_for(page.name, "pixels");
    const at::Tensor& pixels = sample.fields[kImage] = noisy_background(page.size, random);
    for (const Region& region : page.regions) {
      const Extent extent(region.polygon);
      const Box place{std::lround(extent.low.y),
                      std::lround(extent.low.x),
                      {std::lround(extent.high.y - extent.low.y), 0}};
      write_number(pixels, region.text, place, random);
    }
  }
};

// Grey images, 32 pixels high, of one number each.
class GeneratedWords final : public GeneratedText {
 public:
  GeneratedWords(const Options& options, const Context& context)
      : GeneratedText(options, context),
        longest_(options.get_or<std::int64_t>("max_length", 4, {1, 100})) {
    for (std::int64_t item = 0; item < count(); ++item) {
      const std::string name = name_of("words", item);
      Random random = random_for(name, "layout");
      add_image({name, {}, {{.text = random_number(1 + random.below(longest_), random)}}});
    }
    finish(options, context);
  }

 private:
  void fill(std::int64_t /*number*/, Sample& sample) const override {
    constexpr std::int64_t kStroke = 3;
    const std::string& label = label_of(text_image_of(sample.record));
    Random random = random_for(sample.name, "pixels");
    const Size whole{32, (longest_ * kCellWidth + 2) * kStroke};
    const Size size{kCellHeight * kStroke, std::ssize(label) * kCellWidth * kStroke};
    const at::Tensor& pixels = sample.fields[kImage] = bgr_to_grey(noisy_background(whole, random));
    write_number(pixels, label, random_box(whole, size, random), random);
  }

  std::int64_t longest_;
};

}  // namespace

void register_generated_datasets(Registry& registry) {
  registry.add<Dataset, GeneratedPages>("GeneratedPages");
  registry.add<Dataset, GeneratedWords>("GeneratedWords");
}

}  // namespace keel::text
