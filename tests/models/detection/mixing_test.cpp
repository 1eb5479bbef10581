// tests/parity compares Mosaic, MixUp and RandomAffine with MMDetection's. These tests need no
// Python.
#include <set>

#include "models/tasks/detection/fields.h"
#include "tests/models/component_test.h"

namespace keel::detection {
namespace {

class Mixing : public ComponentTest {
 protected:
  // Each image is black but for one white object, whose class is the image's number.
  Mixing() : ComponentTest("mmdet") {
    const auto get = [this](std::int64_t index) -> Fields {
      if (index == spoilt) throw InputError("it is spoilt");
      const at::Tensor image = at::zeros({40, 60, 3}, at::kByte);
      image.slice(0, 8, 32).slice(1, 12, 44).fill_(255);
      return {{"img", image},
              {kBoxes, at::tensor({12.0F, 8.0F, 44.0F, 32.0F}).view({1, 4})},
              {kLabels, at::tensor({index})}};
    };
    add_detection_samples(registry, "Blocks", {6, get, {"a", "b", "c", "d", "e", "f"}});
  }

  std::unique_ptr<Dataset> cached(const std::string& step) {
    return build<Dataset>("{type: Blocks, pipeline: [{type: LoadAnnotations}, " + step + "]}",
                          {registry, log});
  }

  std::unique_ptr<Dataset> wrapped(const std::string& step) {
    return build<Dataset>(
        "{type: MultiImageMixDataset, dataset: {type: Blocks, pipeline: [{type: "
        "LoadAnnotations}]}, pipeline: [" +
            step + "]}",
        {registry, log});
  }

  std::int64_t spoilt = -1;
};

TEST_F(Mixing, AMosaicsBoxesCoverItsObjectsAndItsKeyDecidesItsPartners) {
  for (const auto& data : {cached("{type: CachedMosaic, img_scale: [60, 40], pad_val: 0}"),
                           wrapped("{type: Mosaic, img_scale: [60, 40], pad_val: 0}")}) {
    spoilt = 5;
    std::set<std::int64_t> partners;
    for (int seed = 0; seed < 20; ++seed) {
      const Fields fields = data->load(0, RandomKey(seed)).fields;
      const at::Tensor covered = at::zeros({80, 120}, at::kBool);
      for (std::int64_t i = 0; i < fields.at(kBoxes).size(0); ++i) {
        const auto side = [&](int which) {
          return fields.at(kBoxes)[i][which].item<std::int64_t>();
        };
        covered.slice(0, side(1), side(3)).slice(1, side(0), side(2)).fill_(true);
        partners.insert(fields.at(kLabels)[i].item<std::int64_t>());
      }
      EXPECT_TRUE(covered.equal(fields.at("img").select(2, 0) > 0));
      EXPECT_TRUE(data->load(0, RandomKey(seed)).fields.at(kLabels).equal(fields.at(kLabels)));
    }
    EXPECT_THAT(partners, testing::ElementsAre(0, 1, 2, 3, 4));
  }
}

TEST_F(Mixing, MixUpAveragesTwoImagesAndKeepsBothObjects) {
  const Fields fields =
      wrapped("{type: MixUp, img_scale: [60, 40], ratio_range: [1, 1], flip_ratio: 0}")
          ->load(0, RandomKey())
          .fields;
  EXPECT_TRUE(
      fields.at(kBoxes).flatten().equal(at::tensor({12, 8, 44, 32, 16, 8, 48, 32}, at::kFloat)));
  EXPECT_TRUE(fields.at("img")[20]
                  .select(1, 0)
                  .take(at::tensor({0L, 13L, 30L, 46L}))
                  .equal(at::tensor({0, 127, 255, 127}, at::kByte)));
}

TEST_F(Mixing, WorksWithinAChoiceAndSaysWhenItNeedsAWrapper) {
  const auto nested = cached("{type: RandomApply, prob: 1, transforms: {type: CachedMosaic}}");
  EXPECT_EQ(nested->load(0, RandomKey()).fields.at("img").size(0), 1280);
  EXPECT_THAT(refusal([&] { cached("{type: Mosaic}")->load(0, RandomKey()); }),
              mentions("MultiImageMixDataset"));
}

}  // namespace
}  // namespace keel::detection
