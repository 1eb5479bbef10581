#include <ATen/ATen.h>

#include "deploy/exporter.h"
#include "launch/commands.h"
#include "runtime/commands/stored_model.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// Patches of colour, since a network answers noise with almost the same everywhere.
Sample generated_example(const Inference& inference, std::int64_t number) {
  const at::Tensor patches =
      at::randint(256, {1, 3, 12, 16}, make_generator(RandomKey(number)), at::kFloat);
  Sample sample = inference.task().adopt(
      {{"img", at::upsample_nearest2d(patches, {480, 640})[0].permute({1, 2, 0}).to(at::kByte)}});
  inference.prepare(sample);
  return sample;
}

// The images that the file is checked on.
std::vector<Sample> find_examples(const Inference& inference, const Host& host) {
  const Options config(inference.config());
  config.set_scope(config.get_or<std::string>("default_scope", ""));
  const char* key = evaluated_loader_key(config);
  try {
    Log silent;
    std::vector<Sample> samples =
        some_good_samples(*build_dataset(config.section(key).section("dataset"),
                                         {host.registry, silent, inference.classes().names}));
    if (samples.empty()) throw InputError("none of its samples loads");
    host.log.info("The file will be checked on images of {}", key);
    return samples;
  } catch (const InputError& error) {
    host.log.info("The file will be checked on generated images, since {} cannot be read: {}", key,
                  headline_of(error));
    return {generated_example(inference, 0), generated_example(inference, 1)};
  }
}

}  // namespace

std::string onnx_file_for(const Arguments& arguments, const Host& host) {
  if (!arguments.classes.empty())
    throw InputError(
        "--classes is for a file of weights\nExport them first, and then that file to ONNX.");
  std::vector<Override> overrides = arguments.overrides;
  const Origin origin("trainer export");
  overrides.insert(overrides.end(), {{"runtime.device", {std::string("cpu"), origin}},
                                     {"runtime.precision", {std::string("fp32"), origin}},
                                     {"runtime.tuned", {false, origin}}});
  const std::unique_ptr<Inference> inference =
      open_inference(arguments, overrides, host.registry, host.log);
  const Model& model = inference->model();
  const Task& task = inference->task();
  const DeploymentOptions options{
      arguments.is_raw,
      inference->thresholds(arguments.thresholds, arguments.prediction.showing.min_score)};
  model.deployment(options);  // It refuses a model that has none, before any data is read.

  ImageIntake intake = task.intake();
  intake.steps.insert(intake.steps.end(), inference->steps().begin(), inference->steps().end());
  std::vector<std::string> names = model.output_names();
  if (names.empty()) names = task.class_names(model.class_count());
  return deploy::export_to_onnx({model,
                                 options,
                                 find_examples(*inference, host),
                                 intake.is_rgb,
                                 {arguments.size.rbegin(), arguments.size.rend()},
                                 {{"classes", names}, {"resize", intake.steps}}},
                                host.log);
}

}  // namespace keel
