#include <csignal>
#include <thread>

#include <unistd.h>

#include "models/image/image.h"
#include "runtime/core/files.h"
#include "runtime/data/transform.h"
#include "runtime/engine/hook.h"
#include "runtime/model/model.h"
#include "tests/support/components.h"

namespace keel {
namespace {

double read_value(const Options& options) {
  return options.choice<double>("value", {{"nan", NAN}, {"inf", INFINITY}, {"large", 1e4}}, NAN);
}

bool is_among(std::int64_t number, const std::vector<std::int64_t>& numbers) {
  return std::ranges::count(numbers, number) > 0;
}

// Spoils one layer's output or the gradient that reaches it, before any other observer looks.
class Spoiler final : public LayerObserver {
 public:
  Spoiler(std::string layer, bool gradient, double value, LayerObserver* next)
      : layer_(std::move(layer)), gradient_(gradient), value_(value), next_(next) {}

  at::Tensor observe(const Layer& layer, const at::Tensor& output) override {
    if (layer.path() == layer_ && gradient_) {
      if (output.requires_grad()) {
        output.register_hook([value = value_](const at::Tensor& grad) { return grad + value; });
      }
    } else if (layer.path() == layer_) {
      output.data()[0].fill_(value_);
    }
    return next_ ? next_->observe(layer, output) : output;
  }

 private:
  std::string layer_;
  bool gradient_;
  double value_;
  LayerObserver* next_;
};

// Trains `net`, and at `fault.steps` does what `fault.kind` says.
class Saboteur final : public Model {
 public:
  Saboteur(const Options& options, const Context& context)
      : net_(adopt("net", context.registry.build<Model>(options.section("net"), context))) {
    const Options fault = options.section("fault");
    kind_ = fault.one_of("kind", {"output", "gradient", "loss", "signal", "sleep", "operator",
                                  "drift", "branch", "memory"});
    steps_ = fault.one_or_many<std::int64_t>("steps");
    rank_ = fault.find<std::int64_t>("rank");
    layer_ = fault.get_or<std::string>("layer", "");
    value_ = read_value(fault);
    signal_ = fault.choice<int>("signal",
                                {{"INT", SIGINT},
                                 {"USR1", SIGUSR1},
                                 {"KILL", SIGKILL},
                                 {"STOP", SIGSTOP},
                                 {"TERM", SIGTERM}},
                                SIGTERM);
    seconds_ = fault.get_or("seconds", 1e6);
    if (kind_ == "branch") branch_ = register_parameter("branch", at::zeros({3}));
    armed_by_ = fault.get_or<std::string>("armed_by", "");
  }

  void add_targets(Sample& sample) const override { net_->add_targets(sample); }
  std::string halve(Sample& sample) const override { return net_->halve(sample); }
  Fields collate(std::span<const Sample> samples) const override { return net_->collate(samples); }
  void augment_batch(Fields& batch, const BatchDraw& draw) const override {
    net_->augment_batch(batch, draw);
  }
  void pad_for_graphs(Fields& batch) const override { net_->pad_for_graphs(batch); }
  std::vector<std::string> validation_losses() const override { return net_->validation_losses(); }
  std::unique_ptr<Task> task(const DataInfo& data) const override { return net_->task(data); }
  void reset(RandomKey /*key*/) override {}
  std::vector<std::string> output_names() const override { return net_->output_names(); }
  std::int64_t class_count() const override { return net_->class_count(); }

  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    net_->check_data(dataset, check);
  }

  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    return net_->raw_outputs(batch, context);
  }
  Predictions predict(const Fields& batch, const ForwardContext& context) override {
    return net_->predict(batch, context);
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    const bool strikes = is_due(context);
    if (strikes) disrupt();
    // What cuDNN says when it has no room to work in. Activation checkpointing makes the room.
    TORCH_CHECK(!strikes || kind_ != "memory" || context.recomputes,
                "Unable to find a valid cuDNN algorithm");
    spoiler_.emplace(layer_, kind_ == "gradient", value_, context.observer);
    ForwardContext inner = context;
    if (strikes) inner.observer = &*spoiler_;
    Fields losses = net_->loss(batch, inner);
    if (kind_ == "loss") losses["loss_extra"] = losses.at("loss") * (strikes ? value_ : 0);
    // A parameter that only some micro-batches use.
    if (kind_ == "branch" && context.key.bits() % 4 == 0) {
      losses["loss"] = losses["loss"] + (branch_ - 1).square().mean();
    }
    return losses;
  }

 private:
  // With `armed_by`, it strikes once, and only if that file exists.
  bool is_due(const ForwardContext& context) const {
    return is_among(context.step, steps_) && (!rank_ || *rank_ == context.group->rank()) &&
           (armed_by_.empty() || fs::remove(armed_by_));
  }

  void disrupt() const {
    if (kind_ == "signal") std::raise(signal_);
    if (kind_ == "operator") at::zeros({2}).put_(at::zeros({2}, at::kLong), at::ones({2}));
    if (kind_ == "drift") parameters().back().data().add_(1e-3);
    if (kind_ != "sleep") return;
    dprintf(STDOUT_FILENO, "asleep\n");
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds_));
  }

  std::shared_ptr<Model> net_;
  std::optional<Spoiler> spoiler_;  // Activation checkpointing calls it in backward too.
  at::Tensor branch_;
  std::string kind_;
  std::vector<std::int64_t> steps_;
  std::optional<std::int64_t> rank_;
  std::string layer_;
  double value_;
  int signal_;
  double seconds_;
  std::string armed_by_;
};

// Makes the generated samples with those `indices` unreadable, or puts `value` in their image.
class SpoilSamples final : public Transform {
 public:
  explicit SpoilSamples(const Options& options)
      : indices_(options.one_or_many<std::int64_t>("indices")),
        unreadable_(!options.has("value")),
        value_(read_value(options)) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const bool chosen =
        is_among(std::stol(sample.name.substr(sample.name.find('[') + 1)), indices_);
    if (chosen && unreadable_) throw InputError("it is spoilt");
    if (unreadable_) return;
    image_of(sample) = image_of(sample).to(at::kFloat);
    if (chosen) image_of(sample)[1][1] = value_;
  }

 private:
  std::vector<std::int64_t> indices_;
  bool unreadable_;
  double value_;
};

// For any model: kills the process after `step`, if the file `armed_by` exists, which it removes.
class KillOnce final : public Hook {
 public:
  explicit KillOnce(const Options& options)
      : step_(options.get<std::int64_t>("step")), armed_by_(options.get<std::string>("armed_by")) {}

  bool allows_working_ahead() const override { return true; }
  void after_train_iter(Run& run, const StepReport& /*report*/) override {
    if (run.step == step_ && fs::remove(armed_by_)) std::raise(SIGKILL);
  }

 private:
  std::int64_t step_;
  std::string armed_by_;
};

}  // namespace

void register_saboteurs(Registry& registry) {
  registry.add<Hook, KillOnce>("KillOnce");
  registry.add<Model, Saboteur>("Saboteur");
  registry.add<Transform, SpoilSamples>("SpoilSamples");
}

}  // namespace keel
