// The goldens compare FCOS and ATSS with MMDetection. These are the cases that no golden has.
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/targets.h"
#include "tests/models/component_test.h"

namespace keel::detection {
namespace {

class Assigners : public ComponentTest {
 protected:
  Assigners() : ComponentTest("mmdet") {}

  // One image of 64 x 64, with anchors of 24 pixels in cells of 8, and of 48 in cells of 16.
  at::Tensor assign(const std::string& options, const at::Tensor& objects, const at::Tensor& labels,
                    const std::function<CandidatePredictions()>& predictions = {},
                    const std::string& type = "ATSSAssigner, topk: 9") {
    const at::Tensor boxes = priors.boxes.unsqueeze(0);
    return build<Assigner>("{type: " + type + ", " + options + "}",
                           {.registry = registry, .for_proposals = false})
        ->assign({boxes, at::ones({1, boxes.size(1)}, at::kBool), &priors, predictions},
                 {.objects = objects.view({1, -1, 4}), .labels = labels.view({1, -1})})[0];
  }

  Priors priors = build<PriorGenerator>(
                      "{type: AnchorGenerator, scales: [3], ratios: [1], strides: [8, 16]}", {2})
                      ->over({at::empty({1, 1, 8, 8}), at::empty({1, 1, 4, 4})}, at::kFloat);
};

TEST_F(Assigners, AtssGivesAnObjectItsBestAnchorsHoweverManyObjectsComeBefore) {
  const at::Tensor object = at::tensor({13.0F, 11.5F, 38.0F, 37.0F});
  const at::Tensor alone = assign("", object, at::zeros({1}, at::kLong));
  EXPECT_EQ(alone[3 * 8 + 3].item<std::int64_t>(), 0);
  EXPECT_LE(alone.eq(0).sum().item<std::int64_t>(), 5);

  const at::Tensor labels = at::full({150}, kNoObject, at::kLong);
  labels[140] = 0;
  labels[149] = 0;  // A tie goes to the first.
  EXPECT_TRUE(
      assign("", object.repeat({150, 1}), labels).equal(alone.masked_fill(alone == 0, 140)));
}

TEST_F(Assigners, AtssLeavesOutTheAnchorsInIgnoredRegions) {
  const at::Tensor region = at::tensor({0.0F, 0.0F, 40.0F, 40.0F});
  const at::Tensor label = at::tensor({kIgnoredRegion});
  EXPECT_TRUE(assign("", region, label).eq(kBackground).all().item<bool>());
  const at::Tensor inside =
      (intersection_of(priors.boxes, region) / area_of(sides_of(priors.boxes))).squeeze(1) > 0.5;
  EXPECT_TRUE(assign("ignore_iof_thr: 0.5", region, label).eq(kUndecided).equal(inside));
}

TEST_F(Assigners, AtssWithAlphaFollowsThePredictions) {
  const at::Tensor object = at::tensor({13.0F, 11.5F, 38.0F, 37.0F});
  constexpr std::int64_t kConfident = 2 * 8 + 2;
  const auto predictions = [&] {
    const at::Tensor logits = at::full({1, priors.boxes.size(0), 2}, -8.0F);
    logits[0][kConfident][1] = 8;
    logits[0][kConfident + 1][0] = 8;
    return CandidatePredictions{logits, object.expand({1, priors.boxes.size(0), 4})};
  };
  const at::Tensor matches = assign("alpha: 0.5", object, at::ones({1}, at::kLong), predictions);
  EXPECT_TRUE(matches.eq(0).nonzero().flatten().equal(at::tensor({kConfident})));
}

// The objects are rated 64 at a time, which no golden has more than.
TEST_F(Assigners, TheOrderOfManyObjectsDoesNotMatter) {
  constexpr std::int64_t kCount = 150;
  const auto draw = [generator = make_generator(RandomKey(3))](at::IntArrayRef shape) {
    return at::rand(shape, generator, at::kDouble);
  };
  const at::Tensor corners = draw({kCount, 2}) * 40;
  const at::Tensor objects =
      at::cat({corners, corners + 12 + draw({kCount, 2}) * 12}, 1).to(at::kFloat);
  const at::Tensor labels = at::arange(kCount).remainder(4) - 1;
  const CandidatePredictions predicted{draw({1, 80, 3}), priors.boxes + draw({1, 80, 4})};
  for (const char* type :
       {"SimOTAAssigner", "DynamicSoftLabelAssigner",
        "HungarianAssigner, match_costs: [{type: IoUCost}, {type: ClassificationCost}]"}) {
    const auto predictions = [&] { return CandidatePredictions(predicted); };
    const at::Tensor forwards = assign("", objects, labels, predictions, type);
    const at::Tensor backwards = assign("", objects.flip(0), labels.flip(0), predictions, type);
    EXPECT_GT(forwards.gt(64).sum().item<int>(), 5) << type;
    EXPECT_TRUE(forwards.equal(at::where(backwards < 0, backwards, kCount - 1 - backwards)))
        << type;
    EXPECT_TRUE(labels.take(forwards.masked_select(forwards >= 0)).ge(0).all().item<bool>())
        << type;
  }
}

TEST_F(Assigners, AtssIsRefusedForProposals) {
  EXPECT_THAT(refusal([&] {
                build<Assigner>("{type: ATSSAssigner, topk: 9}",
                                {.registry = registry, .for_proposals = true});
              }),
              mentions("dense head"));
}

}  // namespace
}  // namespace keel::detection
