#include "runtime/guards/memory_guard.h"

#include <algorithm>
#include <ranges>

#include "runtime/core/text.h"
#include "runtime/data/worst_case.h"
#include "runtime/device/memory.h"
#include "runtime/device/preflight.h"

namespace keel {
namespace {

constexpr std::string_view kRecompute = "runtime.activation_checkpointing: true";

struct Usage {
  std::uintmax_t fixed;
  std::uintmax_t peak;
};

class Trial {
 public:
  Trial(const MemoryTrial& setup, std::vector<Sample> samples)
      : setup_(setup), samples_(std::move(samples)) {}

  std::string describe() const {
    std::vector<std::string> names;
    names.reserve(samples_.size());
    for (const Sample& sample : samples_) names.push_back(sample.name);
    return describe_batch(names, collate());
  }

  // Returns nothing if the batch does not fit in memory.
  std::optional<Usage> run(bool recomputes) {
    const Fields batch = collate();
    ProcessGroup alone;
    const MemoryLimit limit(setup_.compute.device, setup_.settings.limit);
    const auto complaint = try_in_memory([&] {
      const ForwardContext context{
          .compute = setup_.compute, .group = &alone, .recomputes = recomputes};
      forward_loss(setup_.model, batch, context).total.backward();
    });
    const Usage usage{limit.at_start(), limit.peak()};
    forget_peak_memory(setup_.compute.device);
    if (!complaint) return usage;
    if (complaint_.empty()) complaint_ = *complaint;
    return std::nullopt;
  }

  // Halves the batch. Returns the setting that would do the same, or nothing if the batch cannot
  // shrink.
  std::string halve() {
    if (samples_.size() == 1) return setup_.model.halve(samples_.front());
    samples_.resize(samples_.size() / 2);
    return fmt::format(
        "train_dataloader.batch_size: {} (runtime.global_batch_size keeps the total)",
        samples_.size());
  }

  double bytes() const {
    double total = 0;
    for (const auto& [name, field] : collate()) total += static_cast<double>(field.nbytes());
    return total;
  }
  bool is_single() const { return samples_.size() == 1; }
  const std::string& complaint() const { return complaint_; }

 private:
  Fields collate() const {
    const Unmetered as_in_the_loader;
    Fields batch = setup_.model.collate(samples_);
    setup_.model.augment_batch(batch, {RandomKey::worst_case(), RandomKey::worst_case(), 0});
    return batch;
  }

  const MemoryTrial& setup_;
  std::vector<Sample> samples_;
  std::string complaint_;
};

// Halves the batch until it fits, and reckons from that what the whole would need.
std::string find_remedy(Trial& trial, const MemorySettings& settings) {
  const double whole = trial.bytes();
  Named<std::string> changes;
  if (!settings.recomputes) changes["recompute"] = kRecompute;
  for (;;) {
    const char* kind = trial.is_single() ? "sample" : "batch";
    changes[kind] = trial.halve();
    if (changes[kind].empty()) {
      return "Nor does the smallest batch fit. Use --amp, smaller inputs or more memory.";
    }
    const std::optional<Usage> usage = trial.run(true);
    if (!usage) continue;
    const double growing = static_cast<double>(usage->peak - usage->fixed) * whole / trial.bytes();
    return fmt::format("It needs about {}, even with activation checkpointing. It fits with:\n{}",
                       format_bytes(usage->fixed + static_cast<std::uintmax_t>(growing)),
                       fmt::join(changes | std::views::values, "\n"));
  }
}

}  // namespace

MemorySettings::MemorySettings(const Options& config)
    : limit(config.section("runtime").find_bytes("memory_limit")),
      // MMEngine's key lists the parts to checkpoint. Keel takes any list to mean all that it can.
      recomputes(config.section("runtime").get_or(
          "activation_checkpointing",
          !config.one_or_many<std::string>("activation_checkpointing").empty())) {}

std::optional<std::string> try_in_memory(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const std::exception& exception) {
    if (!is_out_of_memory(exception)) throw;
    return headline_of(exception);
  }
}

std::string describe_batch(const std::vector<std::string>& names, const Fields& fields) {
  std::vector<std::string> distinct;
  for (const std::string& name : names) {
    if (std::ranges::count(distinct, name) == 0) distinct.push_back(name);
  }
  const auto& [name, field] = largest_field(fields);
  return fmt::format("{} ({}: {})", abridged(distinct, 4), name, fmt::join(field.sizes(), " x "));
}

std::string advice_on_memory(bool recomputed) {
  if (!recomputed) return fmt::format("Set {}", kRecompute);
  return "That is with activation checkpointing. Lower batch_size and keep the total with "
         "runtime.global_batch_size, make the inputs smaller or shorter, or use --amp.";
}

void try_worst_case(const MemoryTrial& setup, Log& log) {
  const MemorySettings& settings = setup.settings;
  std::vector<Sample> samples = load_worst_case(
      setup.dataset, setup.batch_size, [&](Sample& sample) { setup.model.add_targets(sample); });
  if (samples.empty()) return;
  Trial trial(setup, std::move(samples));
  const std::string batch = trial.describe();
  if (const auto usage = trial.run(settings.recomputes)) {
    log.info("Memory: the largest batch takes {}, of which {} is the model and optimiser: {}",
             format_bytes(usage->peak), format_bytes(usage->fixed), batch);
    return;
  }

  const std::string finding =
      fmt::format("the largest batch does not fit in memory: {}\n{}", batch, trial.complaint());
  const auto usage = settings.recomputes ? std::nullopt : trial.run(true);
  if (!usage) throw ResourceError("{}\n{}", finding, find_remedy(trial, settings));
  const std::string relief = fmt::format("{}\nWith activation checkpointing it takes {}", finding,
                                         format_bytes(usage->peak));
  if (!setup.can_retry) throw ResourceError("{}. It fits with:\n{}", relief, kRecompute);
  log.warn(
      "{}, so a step that runs out will be run again that way.\nTo spare the first try, set {}",
      relief, kRecompute);
}

}  // namespace keel
