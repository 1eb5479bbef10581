#include <cmath>
#include <map>

#include "models/ops/loss/ctc.h"
#include "models/ops/loss/largest.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

// The label that a path of symbols spells.
std::vector<std::int64_t> ctc_collapse(std::span<const std::int64_t> path, std::int64_t blank) {
  std::vector<std::int64_t> label;
  for (std::int64_t previous = blank; const std::int64_t symbol : path) {
    if (symbol != previous && symbol != blank) label.push_back(symbol);
    previous = symbol;
  }
  return label;
}

using SequenceKernels = OnEachDevice;

TEST_P(SequenceKernels, CtcIsAtensWithNoLossWhereALabelCannotFit) {
  int too_long = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const c10::ScalarType dtype = kTypes[trial % kTypes.size()];
    const std::int64_t count = 1 + random.below(5);
    const std::int64_t frames = 1 + random.below(12);
    const std::int64_t blank = 1 + random.below(4);
    const at::Tensor lengths = integers(1, frames + 1, {count});
    const at::Tensor symbols = integers(0, 7, {count});
    const at::Tensor labels = integers(0, blank, {count, 6});
    const at::Tensor padded = labels.masked_fill(at::arange(6) >= symbols.unsqueeze(1), -1);
    const Tensors logits{2 * noise({count, frames, blank + 1}, random, dtype)};
    const at::Tensor weights = noise({count}, random);

    const auto ours = [&](const Tensors& in) -> Tensors {
      return {ctc_loss(there(in[0]), there(padded), there(lengths), blank)};
    };
    const auto atens = [&](const Tensors& in) -> Tensors {
      return {at::ctc_loss(in[0].log_softmax(2).transpose(0, 1), labels, lengths, symbols, blank,
                           at::Reduction::None, /*zero_infinity=*/true)};
    };
    const Tensors exact = with_gradients(atens, logits, weights, true);
    expect_close(with_gradients(ours, logits, weights, false), exact, dtype);
    for (std::int64_t n = 0; n < count; ++n) {
      const std::span label(labels[n].const_data_ptr<std::int64_t>(),
                            symbols[n].item<std::int64_t>());
      const bool fits = ctc_frames_needed(label) <= lengths[n].item<std::int64_t>();
      EXPECT_EQ(fits, exact[0][n].item<double>() > 0);
      too_long += !fits;
    }
  }
  EXPECT_GT(too_long, 30);
}

TEST_P(SequenceKernels, CtcPassesOnANan) {
  const at::Tensor logits = at::zeros({1, 5, 3});
  logits[0][2][1] = NAN;
  const at::Tensor label = at::tensor({0L, 1L}).view({1, 2});
  EXPECT_TRUE(
      ctc_loss(there(logits), there(label), there(at::tensor({5L})), 2).isnan().item<bool>());
}

TEST_P(SequenceKernels, TheMarkedValuesSumAsTheLargestDo) {
  for (int trial = 0; trial < 100; ++trial) {
    const at::Tensor values = integers(-9, 9, {3, 1 + random.below(20)}).to(at::kDouble);
    const std::int64_t count = random.below(values.numel() + 1);
    const at::Tensor marks = mark_largest(there(values), there(at::tensor(count))).cpu();
    EXPECT_NEAR(marks.sum().item<double>(), static_cast<double>(count), 1e-9);
    EXPECT_NEAR((marks * values).sum().item<double>(),
                std::get<0>(values.flatten().topk(count)).sum().item<double>(), 1e-9);
  }
}

TEST(CtcProperty, AWideBeamFindsTheLikeliestLabel) {
  constexpr std::int64_t kFrames = 5;
  constexpr std::int64_t kClasses = 3;
  Random random(RandomKey(4));
  int unlike_the_best_path = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const at::Tensor scores = noise({kFrames, kClasses}, random, at::kDouble).log_softmax(1);
    const auto score_of = scores.accessor<double, 2>();
    std::map<std::vector<std::int64_t>, double> labels;
    std::vector<std::int64_t> path(kFrames);
    for (std::int64_t code = 0; code < std::lround(std::pow(kClasses, kFrames)); ++code) {
      double sum = 0;
      for (std::int64_t t = 0, rest = code; t < kFrames; ++t, rest /= kClasses) {
        sum += score_of[t][path[t] = rest % kClasses];
      }
      labels[ctc_collapse(path, 0)] += std::exp(sum);
    }
    const auto best =
        std::ranges::max_element(labels, {}, [](const auto& entry) { return entry.second; })->first;
    EXPECT_EQ(ctc_beam_search(scores, 0, 100), best);
    unlike_the_best_path +=
        ctc_collapse({scores.argmax(1).const_data_ptr<std::int64_t>(), kFrames}, 0) != best;
  }
  EXPECT_GT(unlike_the_best_path, 5);
}

INSTANTIATE_TEST_SUITE_P(On, SequenceKernels, testing::Values(at::kCPU, at::kCUDA), device_name);

}  // namespace
}  // namespace keel
