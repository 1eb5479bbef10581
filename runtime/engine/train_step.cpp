#include "runtime/engine/train_step.h"

#include <cmath>
#include <ranges>

#include "runtime/core/trace.h"
#include "runtime/device/memory.h"

namespace keel {
namespace {

Options wrapper_of(const Options& config) { return config.required_section("optim_wrapper"); }

bool has_synchronized_norm(const Model& model) {
  return std::ranges::any_of(model.descendants(), [](const Layer* layer) {
    const auto* norm = dynamic_cast<const Norm*>(layer);
    return norm && norm->is_synchronized();
  });
}

}  // namespace

TrainStep::TrainStep(const Options& config, const Settings& settings, const Host& host,
                     Model& model, const Scheduler::Context& schedule, double lr_scale)
    : host_(host),
      model_(model),
      compute_(settings.compute),
      memory_(settings.memory),
      lockstep_(host_.group.size() > 1 && has_synchronized_norm(model)),
      uploader_(compute_.device),
      parameters_(model, compute_),
      accumulator_(parameters_),
      reducer_(parameters_, accumulator_, host_.group, settings.reduction),
      statistics_(model, compute_),
      groups_(group_parameters(wrapper_of(config), host.registry, parameters_.list(), host.log)),
      optimizer_(host.registry.build<Optimizer>(wrapper_of(config).required_section("optimizer"),
                                                {parameters_.list()})),
      clip_(wrapper_of(config)),
      scaler_(wrapper_of(config), compute_.dtype == c10::kHalf),
      schedule_(config, host.registry, schedule, base_rates(lr_scale)),
      loss_factor_(parameters_.gradients().new_ones({}, at::kDouble)),
      is_whole_(loss_factor_.to(at::kBool)) {
  if (parameters_.list().empty()) config.fail("model", "has no parameters to train");
  if (settings.cuda_graph) {
    const Options runtime = config.section("runtime");
    if (lockstep_) runtime.fail("cuda_graph", "cannot be used with SyncBN on several processes");
    recorded_.emplace(std::vector{parameters_.gradients(), statistics_.sums()},
                      runtime.where("cuda_graph"), host_.log);
  }
  if (lockstep_) {
    host.log.warn(
        "SyncBN takes its statistics over the {} processes, so this run would differ on another "
        "number of them",
        host_.group.size());
  }
}

// The rates of each parameter group, then rates without any multiplier, which are only logged.
std::vector<Rates> TrainStep::base_rates(double lr_scale) const {
  Rates base = optimizer_->base_rates();
  base.lr *= lr_scale;
  std::vector<Rates> rates(groups_.size() + 1, base);
  for (std::size_t i = 0; i < groups_.size(); ++i) rates[i].lr *= groups_[i].lr_mult;
  return rates;
}

ForwardContext TrainStep::context_for(std::int64_t step, const Batch& batch) {
  return {
      compute_, batch.key,       step,       &host_.group, batch.is_filler ? nullptr : &statistics_,
      nullptr,  batch.is_filler, recomputes_};
}

// Under SyncBN the buckets fall between the layers' own collectives. They fall in the same places
// on all ranks only if the backward passes are alike.
void TrainStep::prepare_overlap(std::span<const Batch> batches, const at::Tensor& loss) {
  if (lockstep_) {
    agreement_ = agree_on_step(host_, batches, {}, backward_signature(loss));
    if (!agreement_->is_backward_alike) return;
  }
  if (!recorded_) reducer_.overlap_next_backward();  // A graph cannot start a bucket.
}

Fields TrainStep::run_pass(std::int64_t step, std::span<const Batch> batches, const Batch& batch,
                           double loss_factor) {
  const auto pass = [&](const Fields& fields) {
    LossPass result = forward_loss(model_, fields, context_for(step, batch));
    if (&batch == &batches.back()) prepare_overlap(batches, result.total);
    const TraceSpan span("backward");
    accumulator_.backward(result.total, loss_factor_);
    return std::move(result.values);
  };
  const Fields fields = uploader_.upload(batch.fields);
  loss_factor_.fill_(loss_factor);
  return recorded_ && recomputes_ == memory_.recomputes ? recorded_->run(fields, batch.key, pass)
                                                        : pass(fields);
}

std::string TrainStep::run_passes(std::int64_t step, std::span<const Batch> batches,
                                  std::int64_t samples, Entries& entries) {
  parameters_.gradients().zero_();
  statistics_.sums().zero_();
  std::string shortage;
  for (const Batch& batch : batches) {
    const MemoryLimit limit(compute_.device, memory_.limit);
    const auto complaint = try_in_memory([&] {
      const double share =
          batch.is_filler ? 0 : static_cast<double>(batch.size()) / static_cast<double>(samples);
      Fields values = run_pass(step, batches, batch, scaler_.scale() * share);
      if (!batch.is_filler) entries[batch.number] = std::move(values);
    });
    if (!complaint) continue;
    if (recorded_) recorded_->give_up("a step ran out of memory");
    shortage =
        fmt::format("step {}: out of memory on rank {}, for {}\n{}", step, host_.group.rank(),
                    describe_batch(batch.names, batch.fields), *complaint);
    // The other ranks wait within a layer, where only the news of this rank's end can reach them.
    if (lockstep_) throw ResourceError("{}\n{}", shortage, advice_on_memory(recomputes_));
    break;
  }
  reducer_.finish();
  if (!lockstep_) agreement_ = agree_on_step(host_, batches, shortage);
  return agreement_->shortage;
}

void TrainStep::enter_stage_of(std::int64_t step) {
  const std::int64_t stage = std::distance(switches_.begin(), switches_.upper_bound(step));
  if (std::exchange(stage_, stage) == stage) return;
  entry_names_.clear();
  if (recorded_) recorded_->forget();
}

void TrainStep::compute_gradients(std::int64_t step, std::span<const Batch> batches,
                                  const BatchPlan& plan) {
  const std::int64_t samples = plan.samples_in(step);
  const std::int64_t micro_batches = plan.micro_batches_in(step);
  computed_ = {};
  parameters_.require_unchanged();
  enter_stage_of(step);
  Entries entries;
  for (recomputes_ = memory_.recomputes;; recomputes_ = true) {
    const std::string shortage = run_passes(step, batches, samples, entries);
    if (shortage.empty()) break;
    if (recomputes_) throw ResourceError("{}\n{}", shortage, advice_on_memory(recomputes_));
    host_.log.warn("{}\nThe step is run again with activation checkpointing.", shortage);
  }
  if (scaler_.enabled()) parameters_.gradients().div_(scaler_.scale());

  const at::Tensor table = tabulate(entries, micro_batches);
  for (const Batch& batch : batches) {
    if (batch.is_filler || batch.size() * micro_batches == samples) continue;
    table[batch.number].mul_(static_cast<double>(batch.size() * micro_batches) /
                             static_cast<double>(samples));
  }
  if (host_.group.size() > 1) {
    // An all-reduce that is abandoned on a GPU leaves whatever was in its buffers, perhaps an
    // earlier step's values.
    const at::Tensor roll_call = table[micro_batches][0].fill_(step);
    for (const auto& complete :
         {host_.group.start_sum(statistics_.sums()), host_.group.start_sum(table)}) {
      complete();
    }
    is_whole_ = roll_call.eq(step * host_.group.size());
  }
  entry_means_ = table.narrow(0, 0, micro_batches).mean(0);
  computed_ = {step, scaler_.scale()};
}

at::Tensor TrainStep::tabulate(const Entries& entries, std::int64_t micro_batches) {
  if (entry_names_.empty()) {
    // The leader has the first micro-batch. Another rank may have none.
    host_.group.gather(entries.empty() ? Json() : Json(entries.begin()->second.names()))[0].get_to(
        entry_names_);
  }
  at::Tensor table = at::zeros({micro_batches + 1, std::ssize(entry_names_)},
                               at::device(compute_.device).dtype(at::kDouble));
  for (const auto& [number, values] : entries) {
    if (values.names() != entry_names_) {
      throw InternalError(
          "the model must return the same entries for every batch, and returned {} after {}\nA "
          "hook must declare such a change in Hook::switches.",
          values.names(), entry_names_);
    }
    const auto row = values | std::views::values;
    table[number].copy_(at::stack(std::vector(row.begin(), row.end())));
  }
  return table;
}

bool TrainStep::has_gradients_of(std::int64_t step) const {
  return computed_ == std::pair{step, scaler_.scale()};
}

void TrainStep::commit_within(const Limits& limits, std::int64_t step, double lr_factor) {
  const TraceSpan span("update");
  const at::Tensor loss = entry_means_[0];
  const at::Tensor norm = clip_.norm(parameters_);
  // A sum is finite only if its terms are, and 0 * x is 0 only if x is finite.
  const at::Tensor statistics = statistics_.sums().sum(at::kDouble);
  const at::Tensor all = loss + norm + statistics;
  const at::Tensor blocked =
      (all * 0).to(at::kBool) | loss.gt(limits.loss) | norm.gt(limits.grad_norm) | ~is_whole_;
  outcome_.emplace(at::cat({at::stack({is_whole_, blocked, statistics, norm}), entry_means_}));

  outcome_names_ = entry_names_;

  std::vector<Rates> rates = schedule_.at(step);
  for (Rates& group : rates) group.lr *= lr_factor;
  clip_.apply(parameters_, norm, blocked);
  optimizer_->step(groups_, rates, blocked);
  statistics_.commit(blocked);
}

StepOutcome TrainStep::outcome() {
  const auto* next = outcome_->wait().const_data_ptr<double>();
  StepOutcome result{next[0] != 0, next[1] == 0, std::isfinite(next[2]), {}};
  const double norm = next[3];
  next += 4;
  for (const std::string& name : outcome_names_) result.values[name] = *next++;
  result.values["grad_norm"] = norm;
  if (result.committed) {
    optimizer_->count_update();
    scaler_.update(/*overflowed=*/false);
  }
  return result;
}

bool TrainStep::absorb_overflow(const Scalars& values) {
  const bool overflow = scaler_.explains_overflow() && std::isfinite(values.at("loss")) &&
                        !std::isfinite(values.at("grad_norm"));
  if (overflow) scaler_.update(/*overflowed=*/true);
  return overflow;
}

Scalars TrainStep::rates(std::int64_t step, double lr_factor) {
  const std::vector<Rates>& rates = schedule_.at(step);
  Scalars logged;
  if (rates.front().lr != rates.back().lr || groups_.size() > 1) {
    logged["base_lr"] = rates.back().lr * lr_factor;
  }
  logged["lr"] = rates.front().lr * lr_factor;
  if (schedule_.changes_momentum()) logged["momentum"] = rates.front().momentum;
  if (scaler_.enabled()) logged["loss_scale"] = scaler_.scale();
  return logged;
}

void TrainStep::save(Checkpoint& checkpoint) const {
  checkpoint.parts["optimizer"] = optimizer_->save();
  checkpoint.parts["schedule"] = schedule_.save();
  if (scaler_.enabled()) checkpoint.parts["loss_scaler"] = scaler_.save();
}

void TrainStep::restore(const Checkpoint& checkpoint) {
  computed_ = {};
  agreement_.reset();
  optimizer_->restore(checkpoint.part("optimizer"));
  schedule_.restore(checkpoint.part("schedule"));
  if (checkpoint.parts.contains("loss_scaler")) scaler_.restore(checkpoint.part("loss_scaler"));
}

}  // namespace keel
