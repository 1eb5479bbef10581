#include "runtime/model/model.h"

#include "runtime/core/trace.h"
#include "runtime/device/transfer.h"
#include "runtime/model/keyed_randomness.h"
#include "runtime/model/statistics_ledger.h"

namespace keel {
namespace {

Fields to_device(Fields fields, c10::Device device) {
  for (auto& [name, field] : fields) {
    field = device.is_cpu() || name.starts_with(kHostField) ? field.cpu() : upload(field, device);
  }
  return fields;
}

// Module::to would turn integer buffers into floats too.
void place_weights(const torch::nn::Module& module, const Compute& compute) {
  const bool keeps_values = !dynamic_cast<const Layer*>(&module);
  for (const auto& own :
       {module.parameters(/*recurse=*/false), module.buffers(/*recurse=*/false)}) {
    for (const at::Tensor& tensor : own) {
      const auto dtype = tensor.is_floating_point() ? compute.weight_dtype() : tensor.scalar_type();
      auto layout = at::MemoryFormat::Contiguous;
      if (compute.tuned && tensor.dim() == 4) layout = at::MemoryFormat::ChannelsLast;
      if (compute.tuned && tensor.dim() == 5) layout = at::MemoryFormat::ChannelsLast3d;
      const at::Tensor placed =
          at::empty(tensor.sizes(), at::device(compute.device).dtype(dtype), layout);
      tensor.set_data(keeps_values ? placed.copy_(tensor) : placed.zero_());
    }
  }
  for (const auto& child : module.children()) place_weights(*child, compute);
}

}  // namespace

std::unique_ptr<Model> build_model(const Options& config, const Registry& registry,
                                   const DataInfo& data, const Compute& compute, RandomKey key) {
  const KeyedRandomness randomness(key);
  auto model = registry.build<Model>(config.required_section("model"),
                                     {registry, data, config.section("data_preprocessor")});
  model->set_path("model");
  for (const auto& item : model->named_modules("", /*include_self=*/false)) {
    if (auto* layer = dynamic_cast<Layer*>(item.value().get())) layer->set_path(item.key());
  }
  const at::NoGradGuard no_grad;
  place_weights(*model, compute);
  model->foreign_norms = find_foreign_norms(*model);
  return model;
}

Fields Model::raw_outputs(const Fields& /*batch*/, const ForwardContext& /*context*/) const {
  throw InputError(
      "this model cannot run apart from its loss and post-processing\nOverride raw_outputs.");
}

Deployment Model::deployment(const DeploymentOptions& /*options*/) const {
  throw InputError(
      "this model cannot be exported to ONNX\nKeel's classifiers, detectors and segmentors of "
      "images "
      "can, and its text models.");
}

WeightFitting fitting_of(const Model& model, const DataInfo& data) {
  const std::vector<std::string> names = model.output_names();
  WeightFitting fitting{{names.empty() ? data.classes : Classes{names, std::ssize(names)}}};
  for (const Layer* layer : model.descendants()) {
    std::ranges::move(layer->resizable_weights(), std::back_inserter(fitting.resizable));
    if (!layer->class_rows) continue;
    for (const at::Tensor& tensor : layer->parameters(/*recurse=*/false)) {
      fitting.outputs.tensors.emplace_back(tensor, *layer->class_rows);
    }
  }
  return fitting;
}

void initialize_model(Model& model, const InitContext& context) {
  const at::NoGradGuard no_grad;
  const KeyedRandomness randomness(context.key);
  model.reset(context.key);
  for (Layer* layer : model.descendants()) layer->reset(context.key.fold(layer->path()));
  model.initialize(context);
}

LossPass forward_loss(Model& model, const Fields& batch, const ForwardContext& context) {
  const TraceSpan span("forward");
  const AutocastScope autocast(context.compute);
  const KeyedRandomness randomness(context.key);
  const ForeignUpdates updates(model.foreign_norms);
  if (context.statistics) context.statistics->discard();
  LossPass pass{.total = {}, .values = {{"loss", {}}}};
  for (const auto& [name, term] : model.loss(to_device(batch, context.compute.device), context)) {
    at::Tensor mean = term.to(context.compute.weight_dtype());
    if (mean.dim() > 0) mean = mean.mean();
    pass.values[name] = mean.detach();
    if (name.find("loss") == std::string::npos) continue;
    pass.total = pass.total.defined() ? pass.total + mean : mean;
  }
  if (context.statistics) {
    updates.record(*context.statistics);
    context.statistics->settle();
  }
  if (!pass.total.defined()) throw InternalError("the model returned no entry named like 'loss'");
  pass.values["loss"] = pass.total.detach();
  return pass;
}

Predictions forward_predict(Model& model, const Fields& batch, const ForwardContext& context) {
  const AutocastScope autocast(context.compute);
  const KeyedRandomness randomness(context.key);
  const auto [fields, losses] = model.predict(to_device(batch, context.compute.device), context);
  return {to_device(fields, at::kCPU), to_device(losses, at::kCPU)};
}

}  // namespace keel
