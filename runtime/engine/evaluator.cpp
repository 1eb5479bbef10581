#include "runtime/engine/evaluator.h"

#include <algorithm>

#include <c10/util/ScopeExit.h>

#include "runtime/device/transfer.h"
#include "runtime/engine/step_agreement.h"
#include "runtime/model/fixed_weights.h"
#include "runtime/session/agreement.h"

namespace keel {

struct Evaluator::MountPoints {
  decltype(&Hook::before_val) before;
  decltype(&Hook::before_val_epoch) before_epoch;
  decltype(&Hook::before_val_iter) before_iter;
  decltype(&Hook::after_val_iter) after_iter;
  decltype(&Hook::after_val_epoch) after_epoch;
  decltype(&Hook::after_val) after;
};

Evaluator::Evaluator(const Options& config, const std::string& name, DataSource source,
                     const Host& host, const Model& model, Compute compute)
    : host_(host),
      source_(std::move(source)),
      compute_(compute),
      loss_names_(model.validation_losses()) {
  if (!compute.device.is_cpu()) source_.use_idle_cpus(host.cpus());
  const Options loop = config.section(name + "_cfg");
  loop.one_of("type", {name == "val" ? "ValLoop" : "TestLoop"});
  if (const auto mixed = loop.find<bool>("fp16"); mixed && *mixed != compute.mixed()) {
    if (compute.dtype == c10::kDouble) loop.fail("fp16", "cannot be true in a run in fp64");
    compute_.dtype = *mixed ? fastest_precision(compute.device) : c10::kFloat;
  }

  const std::string key = name + "_evaluator";
  if (!config.has(key)) {
    config.fail(key, fmt::format("is missing, and {}_dataloader needs it", name));
  }
  const Classes classes{source_.dataset->classes().names, model.class_count()};
  for (const Options& metric : config.one_or_many_sections(key)) {
    metrics_.push_back(host.registry.build<Metric>(
        metric, {classes, host.log, source_.dataset.get(), &host.registry}));
  }
  std::vector<std::string> names = metric_names();
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    config.fail(key,
                fmt::format("reports '{}' twice\nGive one of the metrics a `prefix`.", *twice));
  }
  require_same_data(name + "_dataloader", *source_.dataset, host.group);
  source_.dataset->check_labels(model.class_count());
  describe_data(*source_.dataset);  // A broken pipeline shows now, not after the first epoch.
}

std::vector<std::string> Evaluator::metric_names() const {
  std::vector<std::string> names;
  for (const auto& metric : metrics_) std::ranges::copy(metric->names(), std::back_inserter(names));
  names.insert(names.end(), loss_names_.begin(), loss_names_.end());
  return names;
}

std::optional<Scalars> Evaluator::run(Phase phase, Run& run, HookList& hooks) {
  const MountPoints points =
      phase == Phase::val
          ? MountPoints{&Hook::before_val,     &Hook::before_val_epoch, &Hook::before_val_iter,
                        &Hook::after_val_iter, &Hook::after_val_epoch,  &Hook::after_val}
          : MountPoints{&Hook::before_test,     &Hook::before_test_epoch, &Hook::before_test_iter,
                        &Hook::after_test_iter, &Hook::after_test_epoch,  &Hook::after_test};
  run.model.eval();
  const auto resume_training = c10::make_scope_exit([&] { run.model.train(); });
  std::optional<Scalars> metrics;
  hooks.call_around(points.before, points.after, run, [&] {
    hooks.call(points.before_epoch, run);
    metrics = score(points, run, hooks);
    if (metrics) hooks.call(points.after_epoch, run, *metrics);
  });
  return metrics;
}

std::optional<Scalars> Evaluator::score(const MountPoints& points, Run& run, HookList& hooks) {
  ProcessGroup& group = host_.group;
  // A fixed key: every validation sees the same samples, even under a random pipeline.
  BatchPlan plan(size(), {source_.batch_size, group.size()}, source_.sampling, RandomKey());
  const std::int64_t steps = plan.steps_per_epoch();
  Loader loader(
      *source_.dataset, [&](std::int64_t at) { return plan.share(at, group.rank(), group.size()); },
      [&](std::span<const Sample> samples, const PlannedBatch& /*planned*/) {
        return pin(run.model.collate(samples), compute_.device);
      },
      1, steps, source_.loader);

  const at::NoGradGuard no_grad;
  FixedWeights fixed;
  for (const auto& metric : metrics_) metric->clear();
  const at::Tensor loss_sums = at::zeros({std::ssize(loss_names_)}, at::kDouble);
  for (std::int64_t number = 1; number <= steps && host_.stop_signal() == 0; ++number) {
    host_.progress.begin(Activity::evaluating, run.step);
    group.check();
    for (const Batch& batch : loader.next()) {
      const EvaluationBatch position{batch, number, steps, *source_.dataset};
      hooks.call(points.before_iter, run, position);
      Predictions predictions = fixed.serve([&] {
        return forward_predict(run.model, batch.fields, {compute_, batch.key, run.step, &group});
      });
      for (std::int64_t i = 0; i < std::ssize(loss_names_); ++i) {
        loss_sums[i] += predictions.losses.at(loss_names_[i]).item<double>() *
                        static_cast<double>(batch.size());
      }
      for (const auto& metric : metrics_) metric->process(batch, predictions.fields);
      hooks.call(points.after_iter, run, position, predictions);
    }
  }
  if (agree_on_step(host_, {}).stop_signal != 0) return std::nullopt;

  Scalars scores;
  run.tables.clear();
  for (const auto& metric : metrics_) {
    for (const auto& [name, value] : metric->compute(group)) scores[name] = value;
    std::ranges::move(metric->take_tables(), std::back_inserter(run.tables));
  }
  group.sum(loss_sums);
  for (std::int64_t i = 0; i < std::ssize(loss_names_); ++i) {
    scores[loss_names_[i]] = loss_sums[i].item<double>() / static_cast<double>(size());
  }
  return scores;
}

}  // namespace keel
