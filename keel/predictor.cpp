#include "keel/predictor.h"

#include "keel/detail/boundary.h"
#include "runtime/commands/prediction_stream.h"
#include "runtime/config/load.h"
#include "runtime/device/trials.h"

namespace keel {

struct Predictor::Parts {
  Parts(const fs::path& checkpoint, Environment lent, const std::vector<Override>& changes)
      : environment(std::move(lent)),
        log(nullptr, listener_for(environment)),
        inference(checkpoint, changes, environment.registry, log) {}

  Parts(const fs::path& weights, Environment lent, Node config)
      : environment(std::move(lent)),
        log(nullptr, listener_for(environment)),
        inference(std::move(config), weights, environment.registry, log) {}

  void predict(std::int64_t count, const std::function<Sample(std::int64_t)>& open,
               const PredictOptions& options,
               const std::function<void(std::size_t, Prediction)>& take) {
    const StreamOptions stream{
        {.min_score = options.min_score,
         .thresholds = inference.thresholds(options.thresholds, options.min_score)},
        options.batch_size,
        options.tile_size,
        options.tile_overlap};
    const auto finish = [&](Predicted& input) {
      describe_prediction(inference.task(), stream.showing, options.draws, input);
    };
    const auto deliver = [&](Predicted& input) {
      if (input.error) throw InputError(*input.error);
      take(input.number, {input.fields, input.summary, input.picture, input.label_image});
    };
    predict_stream(inference, count, stream, {open, finish, deliver});
    for (const std::string& failure : take_failed_trials()) log.warn("{}", failure);
  }

  Environment environment;
  Log log;
  Inference inference;
};

Predictor::Predictor(const fs::path& checkpoint, Environment environment, const Config& config) {
  const bool is_whole = !config.file_.empty() || config.yaml_ != Config().yaml_;
  parts_ = enter([&] {
    return is_whole
               ? std::make_unique<Parts>(checkpoint, std::move(environment),
                                         config.load().settings())
               : std::make_unique<Parts>(checkpoint, std::move(environment), config.overrides_);
  });
}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

Prediction Predictor::predict(const fs::path& input, const PredictOptions& options) const {
  Prediction result;
  predict_all({input}, options,
              [&](std::size_t /*place*/, Prediction own) { result = std::move(own); });
  return result;
}

Prediction Predictor::predict(Fields input, const PredictOptions& options) const {
  Prediction result;
  enter([&] {
    parts_->predict(
        1,
        [&](std::int64_t /*number*/) { return parts_->inference.task().adopt(std::move(input)); },
        options, [&](std::size_t /*place*/, Prediction own) { result = std::move(own); });
  });
  return result;
}

void Predictor::predict_all(const std::vector<std::string>& inputs, const PredictOptions& options,
                            const std::function<void(std::size_t, Prediction)>& take) const {
  const auto open = [&](std::int64_t i) {
    return blame(inputs[i], [&] { return parts_->inference.task().open(inputs[i]); });
  };
  enter([&] { parts_->predict(std::ssize(inputs), open, options, take); });
}

std::vector<std::string> Predictor::find_inputs(const fs::path& folder) const {
  return enter([&] { return parts_->inference.task().find_inputs(folder); });
}

const std::vector<std::string>& Predictor::class_names() const {
  return parts_->inference.classes().names;
}

}  // namespace keel
