#include "runtime/data/data_source.h"

#include <algorithm>

#include "runtime/config/lookup.h"
#include "runtime/core/timeline.h"
#include "runtime/data/samplers.h"

namespace keel {
namespace {

Sampling read_sampling(const Options& options, const Registry& registry, DataSource::Use use) {
  const bool training = use == DataSource::Use::training;
  Sampling sampling =
      registry.build<DataSampler>(options.section("sampler"), {training}, "DefaultSampler")
          ->sampling();
  for (const Options& holder : {options, options.section("batch_sampler")}) {
    if (!training) holder.supports_only("drop_last", "false");
    sampling.drop_last |= holder.get_or("drop_last", false);
  }
  return sampling;
}

std::vector<std::uint8_t> read_groups(const Options& options, const Dataset& dataset) {
  if (!options.has("batch_sampler")) return {};
  const Options sampler = options.section("batch_sampler");
  if (const auto type = sampler.get<std::string>("type");
      upstream_name(type) != "AspectRatioBatchSampler") {
    sampler.fail("type", fmt::format("cannot be '{}'\nChoose AspectRatioBatchSampler, or set "
                                     "batch_sampler to null.",
                                     type));
  }
  std::vector<std::uint8_t> groups(dataset.size());
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::optional<int> group = dataset.aspect_group(i);
    if (!group) {
      options.fail("batch_sampler", fmt::format("groups images by shape, and the annotations give "
                                                "no size for {}\nSet it to null.",
                                                dataset.name(i)));
    }
    groups[i] = static_cast<std::uint8_t>(*group);
  }
  return groups;
}

}  // namespace

DataSource::DataSource(const Options& options, const Dataset::Context& context, Use use, int cpus)
    : batch_size(options.get_or<std::int64_t>("batch_size", 1, {1, 1e6})),
      sampling(read_sampling(options, context.registry, use)) {
  const auto workers = options.get_or<std::int64_t>("num_workers", std::min(cpus, 4), {0, 1024});
  if (workers > cpus) {
    context.log.info("{} is {}; using {}, this process's share of the CPUs",
                     options.path("num_workers"), workers, cpus);
  }
  loader.threads = std::min(static_cast<int>(workers), cpus);
  loader.steps_ahead =
      options.get_or<std::int64_t>("prefetch_factor", 2, {1, 1024}) * std::max(loader.threads, 1);
  options.inapplicable({"persistent_workers", "pin_memory", "collate_fn", "worker_init_fn"});

  dataset = build_dataset(options.required_section("dataset"), context);
  sampling.groups = read_groups(options, *dataset);
  options.finish();
  if (dataset->size() == 0) options.fail("dataset", "has no samples");
}

void DataSource::use_idle_cpus(int cpus) {
  constexpr int kMostThreads = 64;
  if (loader.threads < 2) return;
  loader.threads = std::max(loader.threads, std::min(cpus - 1, kMostThreads));
  loader.steps_ahead = std::max(loader.steps_ahead, 2 * divide_up(loader.threads, batch_size));
}

}  // namespace keel
