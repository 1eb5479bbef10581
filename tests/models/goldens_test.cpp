// Replays the numbers that the toolboxes gave for a tiny form of every model. See tests/goldens.

#include <map>

#include <ATen/ATen.h>
#include <gmock/gmock.h>

#include "tests/support/golden_case.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

constexpr double kGoldenTolerance = 1e-6;

// Each group's gradients, end to end. A parameter that was not used counts as zeros.
Fields grouped_gradients(const Model& model) {
  std::map<std::string, std::vector<at::Tensor>> groups;
  for (const auto& [name, weight] : model.weights()) {
    if (!weight.requires_grad()) continue;
    const at::Tensor gradient = weight.grad().defined() ? weight.grad() : at::zeros_like(weight);
    groups[name.substr(0, name.find('.', name.find('.') + 1))].push_back(gradient.flatten());
  }
  Fields joined;
  for (const auto& [name, parts] : groups) joined[name] = at::cat(parts);
  return joined;
}

void expect_digests(const Fields& tensors, const Json& digests) {
  EXPECT_FALSE(digests.empty());
  for (const auto& [name, digest] : digests.items()) {
    const at::Tensor values = tensors.at(name).flatten().to(at::kDouble);
    const at::Tensor wave = at::arange(values.numel(), at::kDouble).cos();
    const double tolerance = kGoldenTolerance * (digest[0].get<double>() + 1e-6);
    EXPECT_NEAR(values.norm().item<double>(), digest[0], tolerance) << name;
    EXPECT_NEAR(values.dot(wave).item<double>(), digest[1], tolerance) << name;
  }
}

class Golden : public testing::TestWithParam<std::string> {};

TEST_P(Golden, LossesGradientsAndPredictionsAreUpstreams) {
  const fs::path folder = source_path("tests/goldens");
  const Json upstream = Json::parse(contents_of(folder / (GetParam() + ".json")));
  const GoldenCase golden(folder / (GetParam() + ".yaml"));

  const LossPass pass = forward_loss(*golden.model, golden.batch, golden.context);
  EXPECT_EQ(pass.values.size(), upstream.at("losses").size());
  for (const auto& [name, value] : upstream.at("losses").items()) {
    const double expected = value;
    EXPECT_NEAR(pass.values.at(name).item<double>(), expected, kGoldenTolerance * expected) << name;
  }

  pass.total.backward();
  const Fields gradients = grouped_gradients(*golden.model);
  EXPECT_EQ(gradients.size(), upstream.at("gradients").size());
  expect_digests(gradients, upstream.at("gradients"));

  golden.model->eval();
  const at::NoGradGuard no_grad;
  expect_digests(forward_predict(*golden.model, golden.plain_batch, golden.context).fields,
                 upstream.at("predictions"));

  // The network alone must give a row for each sample.
  const Fields outputs = golden.model->raw_outputs(golden.plain_batch, golden.context);
  EXPECT_FALSE(outputs.empty());
  for (const auto& [name, output] : outputs)
    EXPECT_EQ(output.size(0), golden.samples.size()) << name;
  if (upstream.contains("outputs")) expect_digests(outputs, upstream.at("outputs"));
}

// Rounding may swap two candidates of a detector, so only the sum of the losses is held closely.
TEST_P(Golden, TheTunedPathGivesUpstreamsLossInFloat32) {
  const fs::path folder = source_path("tests/goldens");
  const double expected =
      Json::parse(contents_of(folder / (GetParam() + ".json")))["losses"]["loss"];
  const GoldenCase golden(folder / (GetParam() + ".yaml"), {});
  const LossPass pass = forward_loss(*golden.model, golden.batch, golden.context);
  EXPECT_NEAR(pass.total.item<double>(), expected, 3e-3 * expected);
  pass.total.backward();
  for (const auto& [name, gradient] : grouped_gradients(*golden.model))
    EXPECT_TRUE(gradient.isfinite().all().item<bool>()) << name;
}

INSTANTIATE_TEST_SUITE_P(Tiny, Golden, testing::ValuesIn(golden_names()),
                         [](const auto& entry) { return entry.param; });

}  // namespace
}  // namespace keel
