#include "runtime/data/data_source.h"

#include <algorithm>

namespace keel {
namespace {

Sampling read_sampling(const Options& options, DataSource::Use use) {
  const bool training = use == DataSource::Use::training;
  const Options sampler = options.section("sampler");
  const std::string type(unscoped(sampler.get_or<std::string>("type", "DefaultSampler")));
  if (type != "DefaultSampler" && (type != "InfiniteSampler" || !training)) {
    sampler.fail("type", fmt::format("cannot be '{}'\nChoose DefaultSampler{}.", type,
                                     training ? " or InfiniteSampler" : ""));
  }
  sampler.inapplicable({"round_up"});
  sampler.supports_only("seed", "null");
  if (!training) options.supports_only("drop_last", "false");
  return {.shuffle = sampler.get_or("shuffle", training),
          .drop_last = options.get_or("drop_last", false),
          .infinite = type == "InfiniteSampler"};
}

}  // namespace

DataSource::DataSource(const Options& options, const Dataset::Context& context, Use use, int cpus)
    : batch_size(options.get_or<std::int64_t>("batch_size", 1, {1, 1e6})),
      sampling(read_sampling(options, use)) {
  const auto workers = options.get_or<std::int64_t>("num_workers", std::min(cpus, 4), {0, 1024});
  if (workers > cpus) {
    context.log.info("{} is {}; using {}, this process's share of the CPUs",
                     options.path("num_workers"), workers, cpus);
  }
  loader.threads = std::min(static_cast<int>(workers), cpus);
  loader.steps_ahead =
      options.get_or<std::int64_t>("prefetch_factor", 2, {1, 1024}) * std::max(loader.threads, 1);
  options.inapplicable({"persistent_workers", "pin_memory", "collate_fn", "worker_init_fn"});
  options.supports_only("batch_sampler", "null");

  dataset = context.registry.build<Dataset>(options.required_section("dataset"), context);
  options.finish();
  if (dataset->size() == 0) options.fail("dataset", "has no samples");
}

}  // namespace keel
