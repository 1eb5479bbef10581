#include "models/image/image.h"
#include "runtime/data/transform.h"
#include "tests/models/component_test.h"

namespace keel {
namespace {

struct CachedImages : ComponentTest {
  CachedImages() : ComponentTest("mmpretrain") {}
};

TEST_F(CachedImages, AreKeptWhileThereIsRoom) {
  // An image takes 15,000 bytes.
  const auto loader = build<Transform>("{type: LoadImageFromFile, cache: 20000B}", {registry});
  const auto load = [&](const std::string& name) {
    Sample sample;
    sample.texts[kImagePath] = scratch / name;
    Random random{RandomKey()};
    loader->apply(sample, random);
    return size_of(image_of(sample));
  };
  for (const std::string name : {"first.png", "second.png"}) {
    const fs::path file = scratch.write(name, blank_png());
    load(name);
    fs::remove(file);
  }
  EXPECT_EQ(load("first.png"), (Size{50, 100}));
  EXPECT_THROW(load("second.png"), InputError);
}

}  // namespace
}  // namespace keel
