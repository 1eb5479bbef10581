#include "runtime/engine/training.h"

#include "runtime/core/text.h"
#include "runtime/data/spot_check.h"
#include "runtime/data/wrappers.h"
#include "runtime/engine/requirements.h"
#include "runtime/session/agreement.h"
#include "runtime/session/global_batch.h"
#include "runtime/weights/hub.h"
#include "runtime/weights/weights.h"

namespace keel {
namespace {

DataInfo saved_data(const Checkpoint& checkpoint) {
  return DataInfo::from_json(checkpoint.part(Checkpoint::kModel).values);
}

// A resumed run decodes nothing but the samples that it goes on with.
DataInfo describe_training_data(const Options& config, const Dataset& dataset,
                                const Checkpoint* resumed, Log& log) {
  const BadSampleBudget guard(config.section("guards").section("bad_samples"), dataset.size());
  spot_check("train_dataloader", dataset, {.budget = guard.budget(), .decode = !resumed}, log);
  if (!resumed) return describe_data(dataset);
  return {dataset.classes(), saved_data(*resumed).shapes};
}

TrainLoop make_loop(const Options& config, const DataSource& source, const BatchPlan& plan) {
  if (plan.steps_per_epoch() == 0) {
    config.section("train_dataloader")
        .fail("drop_last",
              fmt::format("leaves nothing: the {} samples do not fill one global batch",
                          source.dataset->size()));
  }
  return {config.required_section("train_cfg"), plan.steps_per_epoch(), read_accumulation(config)};
}

std::optional<Evaluator> make_validator(const Options& config, const Host& host,
                                        const DataInfo& data, const Model& model,
                                        const Compute& compute, bool resumed) {
  if (!has_validation(config)) {
    config.inapplicable({"val_dataloader", "val_evaluator", "val_cfg"});
    return std::nullopt;
  }
  DataSource source(config.section("val_dataloader"), {host.registry, host.log, data.classes.names},
                    DataSource::Use::evaluation, host.cpus());
  spot_check("val_dataloader", *source.dataset, {.budget = {}, .decode = !resumed}, host.log);
  return Evaluator(config, "val", std::move(source), host, model, compute);
}

std::vector<std::string> metric_names(const std::optional<Evaluator>& validator) {
  return validator ? validator->metric_names() : std::vector<std::string>{};
}

}  // namespace

Training::Training(const Options& config, const Settings& settings, const Host& host, RandomKey key,
                   const Checkpoint* resumed, bool is_imported)
    : source(config.required_section("train_dataloader"),
             {host.registry, host.log,
              resumed ? saved_data(*resumed).classes.names : std::vector<std::string>{}},
             DataSource::Use::training, host.cpus()),
      data(describe_training_data(config, *source.dataset, resumed, host.log)),
      batch(shape_global_batch(
          config, source.batch_size, host.group.size(),
          resumed ? RunRecord::read(*resumed).batch.total() : settings.global_batch_size,
          host.log)),
      plan(source.dataset->size(), batch, source.sampling, key),
      loop(make_loop(config, source, plan)),
      model(build_model(config, host.registry, data, settings.compute, key.fold("construction"))),
      validator(make_validator(config, host, data, *model, settings.compute, resumed != nullptr)),
      step(config, settings, host, *model, {loop.timeline(), metric_names(validator)},
           auto_scale_lr(config, batch, host.log)),
      hooks(config, host.registry,
            {loop.timeline(), metric_names(validator), config.section("log_processor"),
             &host.registry, config.section("train_dataloader").section("dataset")}),
      guards(config.section("guards")),
      bad_samples(config.section("guards").section("bad_samples"), source.dataset->size()),
      tries_worst_case(config.section("guards").section("memory").get_or(
          "trial", settings.memory.limit || !settings.compute.device.is_cpu())) {
  require_same_data("train_dataloader", *source.dataset, host.group);
  if (!resumed && !is_imported) {
    // If the training data only numbers its classes, the validation data must name all of them.
    const bool is_named = !data.classes.names.empty() || !validator;
    require_class_count(*model, is_named ? data.classes : validator->dataset().classes(), config);
  }
  source.dataset->check_labels(model->class_count());
  if (!settings.compute.device.is_cpu()) source.use_idle_cpus(host.cpus());
  for (const Switch& change : hooks.switches()) {
    step.expect_switch_at(change.first_step);
    if (change.tell_model) change.tell_model(*model);
    if (!change.pipeline) continue;
    auto& switched = switched_data[change.first_step] =
        with_pipeline(*source.dataset, change.pipeline);
    // A broken pipeline shows now, and not days into the run.
    if (!resumed)
      blame(fmt::format("the pipeline from step {}", change.first_step),
            [&] { describe_data(*switched); });
  }
  source.loader.replace_bad_samples = true;
  source.loader.finish = [&network = *model](Sample& sample) { network.add_targets(sample); };
  if (resumed && settings.global_batch_size.value_or(batch.total()) != batch.total()) {
    config.section("runtime").fail(
        "global_batch_size",
        fmt::format("cannot change from {} within a run\nStart a new run from these weights with "
                    "load_from.",
                    batch.total()));
  }
  for (const char* key_of_test : {"test_dataloader", "test_evaluator", "test_cfg"}) {
    config.take(key_of_test);
  }
  finish_config(config, host.log);
}

void Training::initialize(const Settings& settings, RandomKey key, Log& log,
                          bool may_download) const {
  InitContext context{key, log, fitting_of(*model, data), may_download};
  const std::optional<WeightSource>& start = settings.load_from;
  if (!start || (!may_download && is_remote(start->path))) {
    initialize_model(*model, context);
    if (start) context.load(model->weights(), *start);
    return;
  }
  // The first load only shows which tensors the file has.
  const Weights file = read_source(*start, log);
  Log silent;
  context.replaced =
      load_weights(model->weights(), file, *start, {Match::most, silent, context.fitting});
  initialize_model(*model, context);
  load_weights(model->weights(), file, *start, {Match::most, log, context.fitting});
}

const Dataset& Training::dataset_at(std::int64_t step_number) const {
  const auto later = switched_data.upper_bound(step_number);
  return later == switched_data.begin() ? *source.dataset : *std::prev(later)->second;
}

void check_dataset(const Model* model, std::string_view key, const Dataset& dataset,
                   const Host& host, bool resumed) {
  const DataCheck check{.key = key,
                        .is_training = key == "train_dataloader",
                        .decode = !resumed && host.group.is_leader(),
                        .threads = host.process.cpus(1),
                        .log = host.log};
  if (model) model->check_data(dataset, check);
  if (!check.decode) return;
  require_a_sound_sample(key, dataset, [&](std::int64_t index, const Sample& sample) {
    return dataset.why_blank(index, sample);
  });
}

void require_class_count(const Model& model, const Classes& classes, const Options& config) {
  if (classes.names.empty() || !model.output_names().empty() ||
      model.class_count() <= std::ssize(classes.names)) {
    return;
  }
  config.fail("model", fmt::format("has {} classes, and the data names {}: {}\nSet the head's "
                                   "num_classes to {}, or leave it out. If the data lacks some of "
                                   "the classes, list them all in the dataset's metainfo.classes.",
                                   model.class_count(), classes.names.size(),
                                   abridged(classes.names), classes.names.size()));
}

void Training::save(Checkpoint& checkpoint) const {
  checkpoint.parts[Checkpoint::kModel] = {data.to_json(), model->weights()};
  if (const Json inlined = model->inlined_settings(); !inlined.empty()) {
    checkpoint.parts[Checkpoint::kModel].values["inlined"] = inlined;
  }
  if (const auto names = model->output_names(); !names.empty()) {
    checkpoint.parts[Checkpoint::kModel].values[Checkpoint::kOutputNames] = names;
  }
  checkpoint.parts["guards"] = guards.save();
  checkpoint.parts["bad_samples"] = bad_samples.save();
  step.save(checkpoint);
}

void Training::restore(const Checkpoint& checkpoint) {
  const State& saved = checkpoint.part(Checkpoint::kModel);
  if (const Json names = model->output_names();
      saved.values.value(Checkpoint::kOutputNames, names) != names) {
    throw InputError(
        "the model's outputs stand for other symbols now. Has its dictionary changed?");
  }
  restore_tensors(model->weights(), saved.tensors);
  guards.restore(checkpoint.part("guards"));
  bad_samples.restore(checkpoint.part("bad_samples"));
  step.restore(checkpoint);
}

}  // namespace keel
