#pragma once

#include <memory>
#include <optional>

#include "runtime/data/data_source.h"
#include "runtime/engine/evaluator.h"
#include "runtime/engine/hook_list.h"
#include "runtime/engine/train_loop.h"
#include "runtime/engine/train_step.h"
#include "runtime/guards/bad_samples.h"
#include "runtime/guards/guards.h"
#include "runtime/session/run_record.h"
#include "runtime/session/settings.h"

namespace keel {

/// The parts of a training run, in the order that they are built from its config. Building them
/// checks the config, the labels and both pipelines, before any step is taken.
struct Training {
  /// `resumed` is the checkpoint being continued, if any, whose global batch is kept. A run that
  /// `is_imported` from Python has its head as it was trained, even with spare classes.
  Training(const Options& config, const Settings& settings, const Host& host, RandomKey key,
           const Checkpoint* resumed, bool is_imported = false);

  /// Gives the model its starting values, and then the weights of `load_from`.
  void initialize(const Settings& settings, RandomKey key, Log& log, bool may_download) const;

  /// The training data, with the pipeline that the hooks' switches give it in that step.
  const Dataset& dataset_at(std::int64_t step_number) const;

  /// Adds the state of every part but the hooks.
  void save(Checkpoint& checkpoint) const;
  void restore(const Checkpoint& checkpoint);

  DataSource source;
  DataInfo data;
  BatchShape batch;
  BatchPlan plan;
  TrainLoop loop;
  std::unique_ptr<Model> model;
  std::optional<Evaluator> validator;
  TrainStep step;
  HookList hooks;
  Guards guards;
  BadSampleBudget bad_samples;
  /// `guards.memory.trial`.
  bool tries_worst_case;
  /// The training data under other pipelines, by the first step that takes each.
  std::map<std::int64_t, std::unique_ptr<Dataset>> switched_data;
};

/// Refuses the dataset of the section `key` if its samples are blank, and lets the model, if there
/// is one, refuse it. Only the leader of a run that is not `resumed` decodes files for that, on all
/// the CPUs that the other ranks leave idle meanwhile.
void check_dataset(const Model* model, std::string_view key, const Dataset& dataset,
                   const Host& host, bool resumed = false);

/// Throws InputError if the model has outputs for more classes than the data names.
void require_class_count(const Model& model, const Classes& classes, const Options& config);

}  // namespace keel
