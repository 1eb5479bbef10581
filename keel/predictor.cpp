#include "keel/predictor.h"

#include "keel/detail/boundary.h"
#include "runtime/commands/inference.h"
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

  Prediction predict(Sample sample, const PredictOptions& options) {
    const Task& task = inference.task();
    const Showing showing{.min_score = options.min_score};
    const Fields fields = inference.predict(sample);
    for (const std::string& failure : take_failed_trials()) log.warn("{}", failure);
    return {fields, task.describe(fields, showing),
            options.draws ? task.draw(sample, fields, showing) : "", task.encode_labels(fields)};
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
  const auto open = [&] { return parts_->inference.task().open(input); };
  return enter([&] { return parts_->predict(blame(input.string(), open), options); });
}

Prediction Predictor::predict(Fields input, const PredictOptions& options) const {
  return enter(
      [&] { return parts_->predict(parts_->inference.task().adopt(std::move(input)), options); });
}

std::vector<std::string> Predictor::find_inputs(const fs::path& folder) const {
  return enter([&] { return parts_->inference.task().find_inputs(folder); });
}

const std::vector<std::string>& Predictor::class_names() const {
  return parts_->inference.classes().names;
}

}  // namespace keel
