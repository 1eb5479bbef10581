// SLRT's `training` section, and the dialect as a whole.
#include "runtime/config/translation/slrt.h"

#include <algorithm>

#include "runtime/config/translation/dialect.h"
#include "runtime/core/text.h"

namespace keel::translation::slrt {
namespace {

bool is_slrt(const Node& config) {
  return config.find("model.RecognitionNetwork") ||
         (config.child("task") && config.find("training.optimization"));
}

Streams read_streams(const Options& data) {
  const auto names = data.one_or_many<std::string>("input_streams", {"rgb"});
  const Streams streams{std::ranges::count(names, "rgb") > 0,
                        std::ranges::count(names, "keypoint") > 0};
  if (names.empty() || std::ssize(names) != streams.rgb + streams.keypoint)
    data.fail("input_streams", "must be rgb, keypoint or both");
  return streams;
}

Draft translate_optimizer(const Options& settings, const Origin& origin) {
  // SLRT builds a plain Adam for "adamw" too.
  const Named<std::string> types{
      {"adam", "Adam"}, {"adamw", "Adam"}, {"sgd", "SGD"}, {"adadelta", "Adadelta"}};
  const auto name = settings.get_or<std::string>("optimizer", "adam");
  const std::string* type = types.find(lower_case(name));
  if (!type) {
    settings.fail("optimizer", fmt::format("cannot be '{}'\nChoose from: {}.", name,
                                           fmt::join(types.names(), ", ")));
  }
  Draft optimizer(*type, origin);
  const auto copy = [&](std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) optimizer.set(key, value_of(settings, key));
  };
  optimizer.set("lr", required_value(settings.required_section("learning_rate"), "default"));
  copy({"weight_decay"});
  if (*type == "Adam") copy({"betas", "eps", "amsgrad"});
  if (*type == "SGD") copy({"momentum"});
  if (*type == "Adadelta") {
    optimizer.set("eps", Json(1e-8));
    copy({"rho", "eps"});
  }
  settings.inapplicable({"betas", "eps", "amsgrad", "momentum", "rho"});
  return optimizer;
}

// SLRT advances the schedule before each epoch, so its first epoch has the cosine's second value.
Draft translate_schedule(const Options& settings, const Origin& origin) {
  if (lower_case(settings.get<std::string>("scheduler")) != "cosineannealing")
    settings.supports_only("scheduler", "cosineannealing");
  return Draft("CosineAnnealingLR", origin)
      .set("T_max", Json(20))
      .set("T_max", value_of(settings, "t_max"))
      .set("eta_min", value_of(settings, "eta_min"))
      .set("head_start", Json(1));
}

Draft translate_training(const Options& training, const Origin& origin) {
  const Options optimization = training.required_section("optimization");
  const Options validation = training.required_section("validation");
  validation.supports_only("unit", "epoch");
  const Node interval = required_value(validation, "freq");

  Draft checkpoints("CheckpointHook", origin);
  checkpoints.set("interval", interval).set("save_best", Json("wer")).set("rule", Json("less"));
  if (training.get_or<std::int64_t>("keep_last_ckpts", 0) > 0)
    checkpoints.set("max_keep_ckpts", value_of(training, "keep_last_ckpts"));

  Draft result(Node{{}, origin});
  result.set("optim_wrapper.optimizer", translate_optimizer(optimization, origin))
      .set("param_scheduler", std::vector{translate_schedule(optimization, origin)})
      .set("train_cfg.max_epochs", required_value(training, "total_epoch"))
      .set("train_cfg.val_interval", interval)
      .set("default_hooks.checkpoint", checkpoints)
      .set("randomness.seed", Json(42))
      .set("randomness.seed", value_of(training, "random_seed"))
      .set("work_dir", value_of(training, "model_dir"));
  // With `load_from`, a folder without a checkpoint is an error and not a new start.
  if (training.get_or("from_ckpt", false))
    result.set("resume", Json(true)).set("load_from", required_value(training, "model_dir"));
  training.inapplicable({"overwrite"});  // Keel never empties a work folder.
  return result;
}

Draft translate_slrt(Draft config) {  // NOLINT(performance-unnecessary-value-param)
  const Options root(config.node());
  root.supports_only("task", "S2G");
  const Streams streams = read_streams(root.required_section("data"));
  const Options model = root.required_section("model");
  const Options network = model.required_section("RecognitionNetwork");
  const Options training = root.required_section("training");
  const auto origin_of = [&](std::string_view path) { return config.find(path)->origin; };

  // The keys beside RecognitionNetwork are today's model's own, such as `width`.
  Draft own = translate_network(network, streams, origin_of("model.RecognitionNetwork"));
  for (const std::string& key : model.unread_keys()) own.set(key, value_of(model, key));

  Draft result(Node{{}, config.origin()});
  result.set("default_scope", Json("mmaction"))
      .set("model", own)
      .update(translate_data(root, streams, origin_of("data")))
      .update(translate_training(training, origin_of("training")));
  root.finish();
  return result;
}

}  // namespace

Node value_of(const Options& section, std::string_view key) {
  const Node* value = section.take(key);
  return value ? *value : Node{};
}

Node required_value(const Options& section, std::string_view key) {
  if (!section.has(key)) section.fail_missing(key);
  return value_of(section, key);
}

}  // namespace keel::translation::slrt

const keel::translation::Dialect& keel::translation::slrt_dialect() {
  static const Dialect dialect{
      slrt::is_slrt, {"task", "data", "training", "testing", "model"}, slrt::translate_slrt};
  return dialect;
}
