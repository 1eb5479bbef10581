#include <torch/csrc/autograd/variable.h>

#include "runtime/dist/heartbeats.h"
#include "runtime/optim/gradient_reducer.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

// Stands for two ranks with equal gradients, and writes down what happens in which order.
class Twin final : public ProcessGroup {
 public:
  Twin() : ProcessGroup({.size = 2}) {}

  Pending start_sum(const at::Tensor& tensor) override {
    events += "sum ";
    return [tensor] { tensor.mul_(2); };
  }

  std::string events;
};

class Reducer : public testing::Test {
 protected:
  Reducer() {
    for (const char* name : {"a", "b", "c"}) {
      layers_.push_back(model_.register_parameter(name, at::ones({16})));
    }
    accumulator_.emplace(parameters_.emplace(model_, Compute{}));
    reducer_.emplace(*parameters_, *accumulator_, group_,
                     ReductionSettings(InlineConfig("gradient_bucket_mb: 1e-5").options));
  }

  /// Through the layers of those numbers.
  at::Tensor forward(const std::vector<int>& used) {
    at::Tensor x = at::ones({16}).requires_grad_();
    for (const int i : used) {
      x = x * layers_[i];
      x.register_hook(
          [this, i](const at::Tensor& /*gradient*/) { group_.events += fmt::format("{} ", i); });
    }
    return x.sum();
  }

  void backward(const std::vector<int>& used, bool last) {
    if (last) reducer_->overlap_next_backward();
    accumulator_->backward(forward(used), at::ones({}));
  }

  std::string finish() {
    group_.events += "finish ";
    reducer_->finish();
    return group_.events;
  }

  float gradient(int layer) const { return layers_[layer].grad().mean().item<float>(); }

 private:
  Twin group_;
  Layer model_;
  std::vector<at::Tensor> layers_;
  std::optional<Parameters> parameters_;
  std::optional<GradientAccumulator> accumulator_;
  std::optional<GradientReducer> reducer_;
};

TEST_F(Reducer, OverlapsTheLastBackwardPassAlone) {
  backward({0, 1, 2}, false);
  backward({0, 1, 2}, true);
  EXPECT_EQ(finish(), "2 1 0 2 sum 1 sum 0 sum finish ");
  for (const int layer : {0, 1, 2}) EXPECT_EQ(gradient(layer), 4);
}

TEST_F(Reducer, KeepsItsOrderPastAnUnusedParameter) {
  backward({0, 2}, true);
  EXPECT_EQ(finish(), "2 sum 0 finish sum sum ");
  EXPECT_EQ(gradient(0), 2);
  EXPECT_EQ(gradient(1), 0);
}

TEST_F(Reducer, KnowsWhenTwoBackwardPassesAreAlike) {
  const std::uint64_t usual = backward_signature(forward({0, 1, 2}));
  EXPECT_EQ(backward_signature(forward({0, 1, 2})), usual);
  EXPECT_NE(backward_signature(forward({0, 2})), usual);
  EXPECT_NE(backward_signature(forward({1, 0, 2})), usual);
}

class Beats : public testing::Test {
 protected:
  /// Lets time pass, in which those ranks' hearts beat.
  void pass(int seconds, const std::vector<int>& alive) {
    for (int i = 0; i < seconds; ++i) {
      for (const int rank : alive) ++beats[rank].number;
      for (Beat& beat : beats) beat = Beat::from_json(beat.to_json());
      heartbeats.observe(beats, 1);
    }
  }

  Heartbeats heartbeats{{"a", "b", "b"}};
  std::vector<Beat> beats{3, {.activity = "computing", .collectives = 8, .waiting = true}};
};

TEST_F(Beats, TellSlowFromDead) {
  beats[1] = {.activity = "loading data", .collectives = 7};
  pass(100, {0, 1, 2});
  EXPECT_FALSE(heartbeats.fault(10));
  EXPECT_EQ(heartbeats.straggler(), "rank 1 on b has been loading data for 99 s");
  pass(9, {0, 1});
  EXPECT_FALSE(heartbeats.fault(10));
  pass(1, {0, 1});
  EXPECT_THAT(heartbeats.fault(10)->what(),
              mentions("rank 2 on b stopped answering while computing"));
}

TEST_F(Beats, BlameTheLinksWhenAllAreWaiting) {
  pass(5, {0, 1, 2});
  EXPECT_THAT(heartbeats.straggler(), mentions("every rank has waited"));
}

TEST_F(Beats, PutACauseBeforeItsEffects) {
  beats[0].fault = PeerError("lost");
  beats[2].fault = InputError("bad label");
  pass(20, {0, 2});
  EXPECT_STREQ(heartbeats.fault(10)->what(), "bad label");
  EXPECT_EQ(heartbeats.fault(10)->fault(), Fault::input);
}

}  // namespace
}  // namespace keel
