// The sections that every toolbox of MMCV 1.x's time writes alike.
#include <cctype>
#include <cmath>

#include "runtime/config/translation/dialect.h"
#include "runtime/config/translation/toolbox.h"

namespace keel::translation {
namespace {

bool is_mmcv1(const Node& config) {
  const Node* data = config.child("data");
  return data && std::ranges::any_of(std::array{"train", "val", "test"}, [&](const char* phase) {
           const Node* dataset = data->child(phase);
           return dataset && (dataset->child("type") || dataset->find("0.type"));
         });
}

// There is no default_scope, so the components say which toolbox is meant.
std::unique_ptr<Toolbox> toolbox_of(const Draft& config) {
  for (const auto open : {open_mmdet3d, open_mmaction, open_mmocr, open_mmseg, open_mmcls}) {
    if (auto toolbox = open(config)) return toolbox;
  }
  return open_mmdet(config);
}

Draft optimizer_wrapper(Draft optimizer, Draft hook, const Node& fp16) {
  Draft wrapper("OptimWrapper", optimizer.origin());
  if (optimizer.get_or<std::string>("constructor", "") == "TSMOptimizerConstructor")
    optimizer.set("constructor", Json("TSMOptimWrapperConstructor"));
  wrapper.set("constructor",
              optimizer.drop_if("constructor", "DefaultOptimizerConstructor").take("constructor"));
  wrapper.set("paramwise_cfg", optimizer.take("paramwise_cfg")).set("optimizer", optimizer);

  const std::string type = hook.type();
  const bool is_half =
      is_one_of(type, {"Fp16OptimizerHook", "GradientCumulativeFp16OptimizerHook"});
  if (is_half || is_one_of(type, {"OptimizerHook", "GradientCumulativeOptimizerHook"}))
    hook.drop({"type"});
  hook.rename("grad_clip", "clip_grad").rename("cumulative_iters", "accumulative_counts");
  hook.drop({"coalesce", "bucket_size_mb", "distributed", "detect_anomalous_params"});
  if (is_half || !fp16.is_null()) {
    wrapper.retype("AmpOptimWrapper")
        .set("dtype", Json("float16"))
        .set("loss_scale", Json(512.0))
        .update(fp16);
  }
  return wrapper.update(hook);
}

Draft train_loop(Draft& config, Draft& evaluation) {
  Draft loop = config.take("runner");
  const bool by_iterations =
      loop.type().starts_with("IterBased") || (loop.empty() && config.has("total_iters"));
  if (is_one_of(loop.type(), {"", "EpochBasedRunner", "IterBasedRunner"})) {
    loop.retype(by_iterations ? "IterBasedTrainLoop" : "EpochBasedTrainLoop");
  }
  const char* length = by_iterations ? "max_iters" : "max_epochs";
  const Node total = config.take(by_iterations ? "total_iters" : "total_epochs");
  if (!total.is_null() && (!loop.has(length) || total.origin.is_override()))
    loop.set(length, total);
  loop.set("val_interval", evaluation.set_default("interval", 1).take("interval"));
  loop.set("val_begin", evaluation.take("start"))
      .set("dynamic_intervals", evaluation.take("dynamic_intervals"));
  return loop;
}

// `rate` is "LR" or "Momentum". An iteration-based runner makes iterations the learning rate's
// default.
Draft scheduler(Draft hook, std::string_view rate, bool by_iterations) {
  auto policy = hook.get_or<std::string>("policy", "");
  if (!policy.empty())
    policy[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(policy[0])));
  if (!is_one_of(policy,
                 {"Fixed", "Step", "Exp", "Poly", "Inv", "CosineAnnealing", "FlatCosineAnnealing",
                  "CosineRestart", "LinearAnnealing", "Cyclic", "OneCycle"})) {
    return hook.retype(fmt::format("{}{}UpdaterHook", policy, rate == "LR" ? "Lr" : rate));
  }
  hook.set("policy", Json(policy));
  if (by_iterations && rate == "LR") hook.set_default("by_epoch", false);
  return Draft(fmt::format("Policy{}", rate), hook.origin()).update(hook);
}

// MMCV 1.x raises the momentum to the power of the interval. Its warm-up can only lower the
// momentum, so it changes nothing for one below 1 / warm_up.
void translate_ema(Draft& hook) {
  const double momentum =
      std::pow(hook.get_or("momentum", 2e-4, kFraction), hook.get_or("interval", 1.0, kCount));
  if (momentum * hook.take_or("warm_up", 100.0) > 1) hook.lack("with a momentum above 1 / warm_up");
  hook.set("momentum", Json(momentum)).drop({"resume_from"});
}

std::vector<Draft> custom_hooks(Draft& config) {
  std::vector<Draft> hooks = config.take_list("custom_hooks");
  // Keel's own checks and guards do the work of these.
  std::erase_if(hooks, [](const Draft& hook) {
    return is_one_of(hook.type(), {"NumClassCheckHook", "ClassNumCheckHook", "CheckInvalidLossHook",
                                   "EmptyCacheHook"});
  });
  for (Draft& hook : hooks) {
    if (hook.type() == "EMAHook") translate_ema(hook);
  }
  for (Draft& hook : config.take_list("module_hooks")) hooks.push_back(std::move(hook));
  // MMAction2 adds a hook for each of these sections.
  for (const auto& [key, type] :
       {std::pair{"precise_bn", "PreciseBNHook"}, {"multigrid", "LongShortCycleHook"}}) {
    if (config.drop_if(key, "false").has(key))
      hooks.push_back(Draft(config.take(key)).retype(type));
  }
  return hooks;
}

// Keel always writes a log and TensorBoard's events. Any other logger but MLflow's is reported as
// having no effect.
void translate_logging(Draft log, bool by_iterations, Draft& result) {
  std::vector<Draft> others = log.take_list("hooks");
  std::erase_if(others, [](const Draft& hook) {
    return is_one_of(hook.type(), {"TextLoggerHook", "TensorboardLoggerHook"});
  });
  for (Draft& hook : others) {
    if (hook.type() != "MlflowLoggerHook") continue;
    hook.drop({"log_model", "interval", "ignore_last", "reset_flag", "by_epoch"})
        .retype("MLflowVisBackend");
  }
  if (!others.empty()) result.set("visualizer.vis_backends", others);
  if (const Node* interval = log.find("interval"))
    result.set("log_processor.window_size", *interval);
  result.set("default_hooks.logger", log.drop({"by_epoch"}))
      .set("log_processor.by_epoch", Json(!by_iterations));
}

Draft checkpoint_hook(Draft hook, Draft& evaluation, bool by_iterations, const Toolbox& toolbox) {
  hook.set_default("by_epoch", !by_iterations).drop({"meta", "sync_buffer", "create_symlink"});
  hook.drop_if("file_client_args", "{backend: disk}");
  if (toolbox.saves_best_by_default() && !evaluation.node().child("save_best"))
    evaluation.set("save_best", Json("auto"));
  if (evaluation.has("save_best")) {
    hook.set("save_best", evaluation.take("save_best")).set("rule", evaluation.take("rule"));
    hook.set("save_best", Json(toolbox.score_name(hook.get_or<std::string>("save_best", ""))));
  }
  return hook;
}

void translate_start(Draft& config, Draft& result) {
  if (config.has("resume_from")) {
    result.set("load_from", config.take("resume_from")).set("resume", Json(true));
  } else {
    result.set("load_from", config.take("load_from"));
    if (config.take_or("auto_resume", false)) result.set("resume", Json("auto"));
  }
}

Draft translate_mmcv1(Draft config) {
  const std::unique_ptr<Toolbox> toolbox = toolbox_of(config);
  Draft result(Node{{}, config.origin()});
  result.set("default_scope", Json(toolbox->scope()));

  Draft evaluation = config.take("evaluation");
  const Draft loop = train_loop(config, evaluation);
  const bool by_iterations = loop.has("max_iters");
  const Draft checkpoints =
      checkpoint_hook(config.take("checkpoint_config"), evaluation, by_iterations, *toolbox);
  evaluation.drop(
      {"by_epoch", "save_best", "rule", "gpu_collect", "tmpdir", "broadcast_bn_buffer"});

  Draft model = config.take("model");
  model.set("train_cfg", config.take("train_cfg")).set("test_cfg", config.take("test_cfg"));
  result.update(translate_data_and_model(config.take("data"), model, evaluation, *toolbox));
  if (config.has("sampler") && result.has("train_dataloader"))
    result.set("train_dataloader.sampler", config.take("sampler"));

  result.set("optim_wrapper",
             optimizer_wrapper(config.take("optimizer"), config.take("optimizer_config"),
                               config.take("fp16")));
  std::vector<Draft> schedulers;
  if (config.has("lr_config"))
    schedulers.push_back(scheduler(config.take("lr_config"), "LR", by_iterations));
  if (config.has("momentum_config"))
    schedulers.push_back(scheduler(config.take("momentum_config"), "Momentum", by_iterations));
  result.set("param_scheduler", schedulers)
      .set("train_cfg", loop)
      .set("default_hooks.checkpoint", checkpoints);
  translate_logging(config.take("log_config"), by_iterations, result);
  if (const std::vector<Draft> hooks = custom_hooks(config); !hooks.empty())
    result.set("custom_hooks", hooks);

  translate_start(config, result);
  result.set("randomness.seed", config.take("seed"))
      .set("env_cfg.cudnn_benchmark", config.take("cudnn_benchmark"));
  return result;
}

}  // namespace

const Dialect& mmcv1_dialect() {
  // clang-format off
  static const Dialect dialect{is_mmcv1, {
      "model", "train_cfg", "test_cfg", "data", "sampler", "evaluation",
      "optimizer", "optimizer_config", "fp16", "lr_config", "momentum_config",
      "runner", "total_epochs", "total_iters", "checkpoint_config", "log_config",
      "custom_hooks", "module_hooks", "load_from", "resume_from", "auto_resume", "seed", "cudnn_benchmark",
      "precise_bn", "multigrid",
      // These say how Python was run. A workflow's `val` phase only logs losses.
      "workflow", "dist_params", "gpu_ids", "gpus", "device", "opencv_num_threads", "mp_start_method",
      "omnisource", "output_config", "eval_config", "ipu_replicas"},
      translate_mmcv1};
  // clang-format on
  return dialect;
}

}  // namespace keel::translation
