#include "models/tasks/segmentation/networks/losses.h"

#include "tests/models/component_test.h"

namespace keel::segmentation {
namespace {

class PixelLoss : public ComponentTest {
 protected:
  PixelLoss() : ComponentTest("mmseg") {}

  double of(const std::string& yaml) {
    const at::Tensor logits = at::arange(24, at::kDouble).cos().view({2, 3, 2, 2}) * 2;
    const at::Tensor mask = at::tensor({0, 1, 255, 2, 1, 1, 0, 255}, at::kByte).view({2, 2, 2});
    PixelLogits pixels(logits, mask, {3, 255, false, 0.5}, /*tuned=*/false);
    return build<Loss>(yaml, {3})->forward(pixels).item<double>();
  }
};

// The numbers are those of MMSegmentation 0.30's DiceLoss.
TEST_F(PixelLoss, TheOldDiceLossIsAMeanOverClasses) {
  EXPECT_NEAR(of("{type: ClasswiseDiceLoss}"), 0.4983107010635446, 1e-12);
  EXPECT_NEAR(of("{type: ClasswiseDiceLoss, smooth: 2, exponent: 3, class_weight: [0.5, 1, 2]}"),
              0.44190422464123147, 1e-12);
}

}  // namespace
}  // namespace keel::segmentation
