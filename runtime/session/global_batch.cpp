#include "runtime/session/global_batch.h"

namespace keel {

std::int64_t read_accumulation(const Options& config) {
  return config.section("optim_wrapper").get_or<std::int64_t>("accumulative_counts", 1, {1, 65536});
}

BatchShape shape_global_batch(const Options& config, std::int64_t micro_batch_size, int ranks,
                              std::optional<std::int64_t> fixed_total, Log& log) {
  const std::int64_t accumulation = read_accumulation(config);
  const std::int64_t total = fixed_total.value_or(micro_batch_size * ranks * accumulation);
  if (total % micro_batch_size != 0) {
    config.section("train_dataloader")
        .fail("batch_size", fmt::format("is {}, which does not divide the global batch of {}",
                                        micro_batch_size, total));
  }
  const BatchShape shape{micro_batch_size, total / micro_batch_size};
  if (shape.micro_batches < ranks) {
    log.warn("the global batch has {} micro-batches, so {} of the {} processes have nothing to do",
             shape.micro_batches, ranks - shape.micro_batches, ranks);
  }
  if (accumulation > 1) {
    log.info(
        "accumulative_counts is {0}: each step is {0} of the iterations that the config counts",
        accumulation);
  }
  return shape;
}

double auto_scale_lr(const Options& config, const BatchShape& batch, Log& log) {
  const Options options = config.section("auto_scale_lr");
  const auto total = static_cast<double>(batch.total());
  if (options.get_or("enable", false)) {
    // As in MMEngine, the batch size here leaves out gradient accumulation.
    const double size = total / static_cast<double>(read_accumulation(config));
    const auto base = options.get<double>("base_batch_size", kCount);
    log.info("auto_scale_lr multiplies the learning rate by {} / {}", size, base);
    return size / base;
  }
  const auto base = options.find<double>("base_batch_size", kCount);
  if (base && (total >= 2 * *base || 2 * total <= *base)) {
    log.warn(
        "the global batch is {}, and the learning rate was chosen for {} ({})\n"
        "--auto-scale-lr scales the rate to fit.",
        total, *base, options.where("base_batch_size"));
  }
  return 1;
}

}  // namespace keel
