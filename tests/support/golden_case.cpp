#include "tests/support/golden_case.h"

#include <cmath>
#include <span>

#include <ATen/ATen.h>

#include "keel/models.h"
#include "runtime/engine/hook.h"
#include "runtime/runtime.h"

namespace keel {

namespace {

// Values that keep activations near 1, so that no score saturates and no two tie.
at::Tensor draw_weight(std::string_view name, const at::Tensor& weight) {
  const at::Tensor noise = at::empty(weight.sizes(), at::kDouble);
  Random random(RandomKey().fold(name));
  for (double& value : std::span(noise.data_ptr<double>(), noise.numel())) {
    value = random.uniform(-1, 1);
  }
  if (weight.dim() > 1) return noise * std::sqrt(4 / static_cast<double>(weight[0].numel()));
  const bool is_shift = name.find("bias") != std::string_view::npos || name.ends_with("mean");
  return is_shift ? noise / 10 : 1 + noise / 4;
}

}  // namespace

GoldenCase::GoldenCase(const fs::path& config, const Compute& compute)
    : context{.compute = compute, .key = RandomKey(1), .step = 1} {
  Registry registry;
  register_runtime(registry);
  register_models(registry);
  Log log;
  const Node root = load_config(config);
  const Options options(root);
  options.set_scope(options.get<std::string>("default_scope"));

  const Options loader = options.section("train_dataloader");
  const auto dataset = build_dataset(loader.section("dataset"), {registry, log});
  model = build_model(options, registry, describe_data(*dataset), context.compute);
  initialize_model(*model, {RandomKey(), log});
  for (const auto& [name, weight] : model->weights()) {
    if (weight.is_floating_point()) weight.detach().copy_(draw_weight(name, weight));
  }
  model->train();
  // The run has one step, so every switch has come.
  for (const Options& section : options.sections("custom_hooks")) {
    const auto hook = registry.build<Hook>(
        section, {{.max_steps = 1}, {}, section, &registry, loader.section("dataset")});
    for (const Switch& change : hook->switches()) change.tell_model(*model);
  }

  for (std::int64_t i = 0; i < loader.get<std::int64_t>("batch_size"); ++i) {
    model->add_targets(samples.emplace_back(dataset->load(i, RandomKey(i))));
  }
  batch = plain_batch = model->collate(samples);
  model->augment_batch(batch, {context.key, context.key, 1});
}

}  // namespace keel
