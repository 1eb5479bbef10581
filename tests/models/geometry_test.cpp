// Every kind of field goes through every change of geometry, and must still describe the image.
#include "models/augment/geometry.h"

#include "models/augment/instance_masks.h"
#include "models/image/opencv.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

// Instance i is a rectangle that fills channel i, and has the label i in every kind of field.
Sample painted_scene(Random& random) {
  const Size size{50 + random.below(40), 50 + random.below(40)};
  const std::int64_t count = random.below(4);
  Fields fields{{kImage, allocate_image(size, 3).zero_()},
                {"gt_seg_map", at::full({size.height, size.width}, 255, at::kByte)},
                {"gt_bboxes", at::zeros({count, 4})},
                {"gt_polygons", at::zeros({count, 4, 2})},
                {"gt_bboxes_labels", at::arange(count)}};
  std::vector<RunMask> masks(count);
  std::vector<Outlines> outlines(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const Box box = random_box(size, {15 + random.below(20), 15 + random.below(20)}, random);
    crop(fields[kImage], box).select(2, i).fill_(255);
    crop(fields["gt_seg_map"], box).fill_(i);
    const at::Tensor sides =
        at::tensor({box.left, box.top, box.left + box.size.width, box.top + box.size.height});
    fields["gt_bboxes"][i].copy_(sides);
    fields["gt_polygons"][i].copy_(
        sides.take(at::tensor({0L, 1L, 2L, 1L, 2L, 3L, 0L, 3L})).view({4, 2}));
    // The masks take both forms in turn.
    if (i % 2 == 0) {
      masks[i] = RunMask::of_box(box);
      continue;
    }
    Outline& outline = outlines[i].emplace_back();
    for (const at::Tensor& corner : fields["gt_polygons"][i].unbind()) {
      outline.push_back({corner[0].item<double>(), corner[1].item<double>()});
    }
  }
  fields[kMaskRuns] = pack_masks(masks);
  fields[kMaskOutlines] = pack_outlines(outlines);
  return {"scene", fields};
}

void expect_fields_agree(const Sample& sample, double tolerance) {
  const Fields& fields = sample.fields;
  const at::Tensor paint = fields.at(kImage) > 127;
  const auto share_of_misses = [](const at::Tensor& a, const at::Tensor& b) {
    return (a != b).to(at::kFloat).mean().item<double>();
  };
  EXPECT_LE(share_of_misses(paint.any(2), fields.at("gt_seg_map") != 255), 0.05 * tolerance);
  for (std::int64_t i = 0; i < fields.at("gt_bboxes").size(0); ++i) {
    const at::Tensor mask = masks_of(sample)[i].bitmap({0, 0, size_of(paint)});
    EXPECT_LE(share_of_misses(
                  mask > 0, paint.select(2, fields.at("gt_bboxes_labels")[i].item<std::int64_t>())),
              0.05 * tolerance);

    const at::Tensor box = fields.at("gt_bboxes")[i];
    const auto [low, high] = fields.at("gt_polygons")[i].aminmax(0);
    EXPECT_TRUE(at::cat({low, high}).allclose(box, 0, 1e-3));
    const at::Tensor limits = at::tensor({mask.size(1), mask.size(0), mask.size(1), mask.size(0)});
    const at::Tensor pixels = mask.nonzero().flip(1);
    if (!((box >= 0) & (box <= limits)).all().item<bool>()) continue;
    EXPECT_LE((at::cat({pixels.amin(0), pixels.amax(0) + 1}) - box).abs().max().item<double>(),
              tolerance);
  }
}

void for_many_scenes(double tolerance, const std::function<void(Sample&, Size, Random&)>& change) {
  Random random(RandomKey(6));
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const Sample original = painted_scene(random);
    Sample sample = original;
    change(sample, size_of(image_of(sample)), random);
    expect_fields_agree(sample, tolerance);
    expect_fields_agree(original, 0);
  }
}

TEST(GeometryProperty, FlipsCropsAndPaddingAreExact) {
  for_many_scenes(0, [](Sample& sample, Size size, Random& random) {
    flip_sample(sample, {random.chance(0.5), random.chance(0.5)});
    pad_sample(sample, {random.below(9), random.below(9), random.below(9), random.below(9)}, {});
    crop_sample(sample, random_box(size, {45, 48}, random), Overhang::keep);
  });
}

TEST(GeometryProperty, ResizesKeepFieldsWithinAPixelOrTwo) {
  for_many_scenes(2, [](Sample& sample, Size size, Random& random) {
    if (random.chance(0.5)) {
      scale_sample(sample, random.uniform(0.6, 1.5), Overhang::keep);
      return;
    }
    resize_sample(sample, scale_size(size, random.uniform(0.6, 1.5), random.uniform(0.6, 1.5)), {},
                  Overhang::keep);
  });
}

TEST(GeometryProperty, WarpsKeepFieldsWithinAPixelOrTwo) {
  if (!has_opencv()) GTEST_SKIP() << "this build has no OpenCV";
  for_many_scenes(2, [](Sample& sample, Size size, Random& random) {
    const double degrees = random.uniform(-180, 180);
    warp_sample(sample, {rotation_about(middle_of(size), degrees, random.uniform(0.6, 1.2)), size},
                {}, Overhang::keep);
  });
  for_many_scenes(0, [](Sample& sample, Size size, Random& /*random*/) {
    warp_sample(sample, {{-1, 0, static_cast<double>(size.width - 1), 0, 1, 0}, size}, {},
                Overhang::keep);
  });
}

TEST(GeometryProperty, APasteIsExactWhereverItLands) {
  for_many_scenes(0, [](Sample& sample, Size /*size*/, Random& random) {
    const Sample part = std::exchange(sample, blank_sample(sample, {100, 120}, {}));
    paste_sample(sample, part, random.below(220) - 100, random.below(220) - 100, Overhang::keep);
    EXPECT_TRUE(sample.fields.at("gt_bboxes_labels").equal(part.fields.at("gt_bboxes_labels")));
  });
}

TEST(GeometryProperty, InstancesAreKeptAndDroppedTogether) {
  for_many_scenes(0, [](Sample& sample, Size /*size*/, Random& /*random*/) {
    if (sample.fields.at("gt_bboxes").size(0) < 3) return;
    const at::Tensor labels = sample.fields.at("gt_seg_map");
    keep_instances(sample, std::array{2L, 0L});
    EXPECT_TRUE(sample.fields.at("gt_bboxes_labels").equal(at::tensor({2L, 0L})));
    EXPECT_TRUE(sample.fields.at("gt_seg_map").is_same(labels));
  });
}

TEST(Geometry, AppendsPolygonsOfOtherLengthsAndNamesAMissingField) {
  Sample triangle{"triangle", {{"gt_polygons", at::arange(6, at::kFloat).view({1, 3, 2})}}};
  append_instances(triangle, {"square", {{"gt_polygons", at::ones({1, 4, 2})}}});
  EXPECT_TRUE(triangle.fields.at("gt_polygons")[0].flatten().equal(
      at::tensor({0, 1, 2, 3, 4, 5, 4, 5}, at::kFloat)));
  EXPECT_THAT(refusal([&] { append_instances(triangle, {"bare"}); }),
              mentions("bare", "gt_polygons"));
}

}  // namespace
}  // namespace keel
