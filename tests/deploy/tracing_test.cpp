#include <ATen/ATen.h>
#include <gmock/gmock.h>

#include "deploy/comparison.h"
#include "deploy/exporter.h"
#include "deploy/onnx.h"
#include "deploy/translation.h"
#include "models/ops/boxes/boxes.h"
#include "models/ops/resize/deformable.h"
#include "tests/support/expect.h"

namespace keel::deploy {
namespace {

using OfOneTensor = std::function<at::Tensor(const at::Tensor&)>;

at::Tensor noise(at::IntArrayRef shape) {
  return at::rand(shape, make_generator(RandomKey(shape.back())));
}

OfOneTensor through_onnx(const OfOneTensor& function) {
  std::vector<Trace> traces;
  for (const auto& shape : {std::array{2L, 256L, 320L},
                            {1, 229, 387},
                            {3, 301, 242},
                            {1, 448, 258},
                            {1, 270, 517},
                            {1, 398, 331},
                            {1, 531, 284},
                            {1, 345, 448}}) {
    traces.push_back(record_trace(
        [&](const Fields& inputs) { return Fields{{"y", function(inputs.at("x"))}}; },
        {{"x", noise(shape)}}, {},
        [](const std::string& name) { return Operators::all().find(name) != nullptr; }));
  }
  const Graph graph = translate(traces, [](const std::string& port, std::size_t axis) {
    return port + std::to_string(axis);
  });
  return [file = open_onnx_file(onnx_file_of(graph, {}))](const at::Tensor& x) {
    return file({{"x", x}}).at("y");
  };
}

TEST(Tracing, FindsTheFormulasOfSizes) {
  Random random(RandomKey(3));
  for (int round = 0; round < 20; ++round) {
    const std::int64_t window = 2 + random.below(30);
    const std::int64_t stride = 2 + random.below(6);
    const std::int64_t rows = 1 + random.below(6);
    const OfOneTensor function = [=](const at::Tensor& x) {
      const at::Tensor padded = at::constant_pad_nd(x, {0, (window - x.size(2) % window) % window});
      const at::Tensor windows =
          padded.view({x.size(0), x.size(1), padded.size(2) / window, window}).mean(3);
      const at::Tensor some = windows.narrow(1, 1, x.size(1) / stride) *
                              (static_cast<double>(x.size(1)) / static_cast<double>(x.size(2)));
      const at::Tensor pooled = at::adaptive_avg_pool2d(some.unsqueeze(1), {rows, 2});
      return at::cat({some.reshape({x.size(0), some.size(1) * some.size(2)}), pooled.flatten(1)},
                     1) +
             at::tensor({x.size(2)});
    };
    const at::Tensor x =
        noise({1 + random.below(5), 20 + random.below(900), 20 + random.below(900)});
    ASSERT_TRUE(through_onnx(function)(x).allclose(function(x), 1e-5))
        << window << " " << stride << " " << x.sizes();
  }
}

TEST(Tracing, SuppressesTheBoxesThatKeelDoes) {
  const OfOneTensor function = [](const at::Tensor& x) {
    const at::Tensor corners = x.narrow(2, 0, 2) * 100;
    const at::Tensor groups =
        (x.select(2, 4) * 3).to(at::kLong).masked_fill(x.select(2, 5).cumsum(1) > 40, -1);
    return suppress_overlaps(at::cat({corners, corners + x.narrow(2, 2, 2) * 80}, 2), groups, 0.3,
                             60);
  };
  const OfOneTensor file = through_onnx(function);
  for (const std::int64_t boxes : {1, 7, 70, 500}) {
    const at::Tensor x = noise({3, boxes, 6});
    EXPECT_TRUE(file(x).equal(function(x))) << boxes;
  }
  EXPECT_TRUE(file(at::full({2, 5, 6}, 50.F)).eq(-1).all().item<bool>());
}

TEST(Tracing, SamplesDeformablyAsTheKernelDoes) {
  const OfOneTensor function = [](const at::Tensor& x) {
    const at::Tensor values = x.flatten(1).unsqueeze(2).unsqueeze(3) * at::arange(6.F).view({2, 3});
    const at::Tensor some = x.flatten(1).narrow(1, 0, 5L * 2 * 4 * 3).view({-1, 5, 2, 1, 4, 3});
    return sample_deformably(values, x.sizes().slice(1), some.narrow(5, 0, 2) * 30 - 3,
                             some.select(5, 2));
  };
  const at::Tensor x = noise({2, 19, 24});
  EXPECT_TRUE(through_onnx(function)(x).allclose(function(x), 1e-4, 1e-4));
}

TEST(Tracing, RefusesWhatAGraphCannotHold) {
  const auto refusal_of = [](const OfOneTensor& function) {
    try {
      through_onnx(function);
    } catch (const Untraceable& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  EXPECT_THAT(refusal_of([](const at::Tensor& x) { return x * x.max().item<double>(); }),
              mentions("reads a tensor's values"));
  EXPECT_THAT(refusal_of([](const at::Tensor& x) { return x.size(1) > 300 ? x.exp() : x.sin(); }),
              mentions("decides which operators"));
  EXPECT_THAT(refusal_of([](const at::Tensor& x) { return x.lgamma(); }),
              mentions("no ONNX form of aten::lgamma"));
  EXPECT_THAT(refusal_of([](const at::Tensor& x) { return x * std::sin(x.size(1)); }),
              mentions("follows no size"));
  EXPECT_THAT(refusal_of([](const at::Tensor& x) {
                at::Tensor copy = x + 1;
                copy.narrow(1, 0, 1).mul_(2);
                return copy;
              }),
              mentions("through a view"));
}

// It reads a pixel from memory, which no trace can see.
class Peeking final : public Model {
 public:
  Fields collate(std::span<const Sample> /*samples*/) const override { return {}; }
  Fields loss(const Fields& /*batch*/, const ForwardContext& /*context*/) override { return {}; }
  Predictions predict(const Fields& /*batch*/, const ForwardContext& /*context*/) override {
    return {};
  }
  std::int64_t class_count() const override { return 1; }
  Deployment deployment(const DeploymentOptions& /*options*/) const override {
    const auto run = [](const Fields& inputs, const ForwardContext& /*context*/) {
      const at::Tensor& images = inputs.at("images");
      return Fields{
          {"scores", images.to(at::kFloat).mean({1, 2}) + *images.const_data_ptr<std::uint8_t>()}};
    };
    return {"peeking", run, {}};
  }
};

TEST(Export, RefusesAFileThatDiffersFromKeel) {
  std::vector<Sample> examples;
  for (const int level : {10, 20, 30})
    examples.push_back({"", {{"img", at::full({8, 8, 1}, level, at::kByte)}}});
  Log log;
  EXPECT_THAT(refusal([&] { export_to_onnx({.model = Peeking(), .examples = examples}, log); }),
              mentions("cannot be exported", "'scores' differ from Keel's, by up to 20"));
}

TEST(Export, ComparesDetectionsAsSets) {
  const at::Tensor boxes = noise({1, 30, 4}) * 500;
  const at::Tensor labels = at::arange(30).masked_fill(at::arange(30) >= 10, -1).unsqueeze(0);
  const Fields keels{{"boxes", boxes}, {"labels", labels}};
  EXPECT_TRUE(
      require_same_outputs(keels, {{"boxes", boxes.flip(1)}, {"labels", labels.flip(1)}}, true));
  const at::Tensor moved = boxes.clone();
  moved[0][3][2] += 0.5;
  EXPECT_THROW(require_same_outputs(keels, {{"boxes", moved}, {"labels", labels}}, true),
               Untraceable);
  EXPECT_THROW(require_same_outputs(keels, {{"boxes", boxes}, {"labels", labels - 1}}, true),
               Untraceable);
  const Fields none{{"boxes", boxes}, {"labels", at::full_like(labels, -1)}};
  EXPECT_FALSE(require_same_outputs(none, none, true));
}

TEST(Export, TellsTiedScoresFromClearOnes) {
  const Layer head;
  const at::Tensor boxes = noise({1, 30, 4}) * 500;
  const auto keeps_the_best = [&](const at::Tensor& scores) {
    return [&, scores](LayerObserver* observer) {
      const at::Tensor best = ForwardContext{.observer = observer}.output(head, scores).argmax();
      return Fields{{"boxes", boxes.index_select(1, best)}};
    };
  };
  EXPECT_TRUE(hinges_on_rounding(keeps_the_best(at::full({30}, 0.01))));
  EXPECT_FALSE(hinges_on_rounding(keeps_the_best(at::linspace(0.01, 0.011, 30))));
}

}  // namespace
}  // namespace keel::deploy
