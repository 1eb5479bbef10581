// Exports the tiny form of every model that has a golden.
#include <ranges>
#include <set>

#include <ATen/ATen.h>
#include <gmock/gmock.h>

#include "deploy/comparison.h"
#include "deploy/exporter.h"
#include "deploy/onnx.h"
#include "tests/support/golden_case.h"
#include "tests/support/trainer_test.h"

namespace keel::deploy {
namespace {

bool is_among(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

// Returns false if the two differ on inputs whose scores tie, and throws if they differ otherwise.
bool agree(const GoldenCase& golden, const Deployment& deployment, const Function& file,
           const Fields& inputs) {
  const auto run = [&](LayerObserver* observer) {
    ForwardContext context = golden.context;
    context.observer = observer;
    return deployment.run(inputs, context);
  };
  try {
    require_same_outputs(run(nullptr), file(inputs), deployment.rows_are_a_set);
    return true;
  } catch (const Untraceable&) {
    if (deployment.rows_are_a_set && hinges_on_rounding(run)) return false;
    throw;
  }
}

class Exported : public testing::TestWithParam<std::string> {};

TEST_P(Exported, ComputesWhatKeelDoesOnSizesThatItWasNotTracedOn) {
  const GoldenCase golden(source_path("tests/goldens") / (GetParam() + ".yaml"), {.tuned = false});
  golden.model->eval();
  // A deep network with such weights gives many boxes a score of exactly 1, and no order.
  for (const auto& [name, weight] : golden.model->weights()) {
    if (name.ends_with("retina_cls.weight")) weight.detach().mul_(0.02);
  }
  std::string said;
  Log log(nullptr,
          [&](auto /*level*/, std::string_view line) { said += fmt::format("{}\n", line); });
  ExportRequest request{.model = *golden.model, .examples = golden.samples, .is_rgb = true};
  if (is_among(GetParam(), {"csn", "mvxnet", "pointpillars", "second", "slowfast", "tsm", "tsn",
                            "two_stream"})) {
    EXPECT_THAT(refusal([&] { export_to_onnx(request, log); }), mentions("cannot be exported"));
    return;
  }
  if (GetParam() == "gfl") {
    EXPECT_THAT(refusal([&] { export_to_onnx(request, log); }),
                mentions("suppress_softly", "--raw"));
    request.options.is_raw = true;
    export_to_onnx(request, log);
    EXPECT_THAT(said, mentions("float32 [batch, 3, height, width]"));
    return;
  }
  const std::string bytes = export_to_onnx(request, log);
  const bool has_one_size = is_among(GetParam(), {"beit", "lraspp", "psanet", "satrn", "swin"});
  if (has_one_size || GetParam() == "crnn") {
    EXPECT_THAT(said, mentions("does not take every size", "uint8 [batch, "));
    return;
  }
  ASSERT_THAT(said, mentions("uint8 [batch, height, width, "));

  const at::NoGradGuard no_grad;
  const Deployment deployment = golden.model->deployment({});
  const Function file = open_onnx_file(bytes);
  const std::int64_t step = said.find("does not take") == std::string::npos ? 1 : 32;
  Random random(RandomKey().fold(GetParam()));
  for (const std::int64_t count : {4, 1}) {
    const auto side = [&] { return (64 + random.below(count == 1 ? 200 : 40)) / step * step; };
    const std::array shape{count, side(), side(), golden.samples[0].fields.at("img").size(2)};
    SCOPED_TRACE(fmt::format("{}", shape));
    // Faint noise, since strong noise would give many boxes the same score of 1.
    const auto agrees_on = [&](std::int64_t seed) {
      const at::Generator noise = make_generator(RandomKey(count).fold(seed));
      return agree(golden, deployment, file,
                   {{"images", at::randint(100, 156, shape, noise, at::kByte)}});
    };
    EXPECT_TRUE(std::ranges::any_of(std::views::iota(0, 5), agrees_on));
  }
}

INSTANTIATE_TEST_SUITE_P(Tiny, Exported, testing::ValuesIn(golden_names()),
                         [](const auto& entry) { return entry.param; });

}  // namespace
}  // namespace keel::deploy
