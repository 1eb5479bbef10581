#include "runtime/model/model.h"

#include "runtime/device/transfer.h"

namespace keel {
namespace {

Fields to_device(Fields fields, c10::Device device) {
  for (auto& [name, field] : fields) {
    field = device.is_cpu() || name.starts_with(kHostField) ? field.cpu() : upload(field, device);
  }
  return fields;
}

}  // namespace

std::unique_ptr<Model> build_model(const Options& config, const Registry& registry,
                                   const DataInfo& data, const Compute& compute) {
  auto model = registry.build<Model>(config.required_section("model"),
                                     {registry, data, config.section("data_preprocessor")});
  model->set_path("model");
  for (const auto& item : model->named_modules("", /*include_self=*/false)) {
    if (auto* layer = dynamic_cast<Layer*>(item.value().get())) layer->set_path(item.key());
  }
  // Module::to would turn integer buffers into floats too.
  const at::NoGradGuard no_grad;
  for (const auto& [name, tensor] : model->weights()) {
    const auto dtype = tensor.is_floating_point() ? compute.weight_dtype() : tensor.scalar_type();
    auto layout = at::MemoryFormat::Contiguous;
    if (compute.tuned && tensor.dim() == 4) layout = at::MemoryFormat::ChannelsLast;
    if (compute.tuned && tensor.dim() == 5) layout = at::MemoryFormat::ChannelsLast3d;
    tensor.set_data(
        at::empty(tensor.sizes(), at::device(compute.device).dtype(dtype), layout).zero_());
  }
  return model;
}

void initialize_model(Model& model, const InitContext& context) {
  const at::NoGradGuard no_grad;
  model.reset(context.key);
  for (Layer* layer : model.descendants()) layer->reset(context.key.fold(layer->path()));
  model.initialize(context);
}

LossPass forward_loss(Model& model, const Fields& batch, const ForwardContext& context) {
  const AutocastScope autocast(context.compute);
  LossPass pass{.total = {}, .values = {{"loss", {}}}};
  for (const auto& [name, term] : model.loss(to_device(batch, context.compute.device), context)) {
    const at::Tensor mean = term.to(context.compute.weight_dtype()).mean();
    pass.values[name] = mean.detach();
    if (name.find("loss") == std::string::npos) continue;
    pass.total = pass.total.defined() ? pass.total + mean : mean;
  }
  if (!pass.total.defined()) throw InternalError("the model returned no entry named like 'loss'");
  pass.values["loss"] = pass.total.detach();
  return pass;
}

Predictions forward_predict(Model& model, const Fields& batch, const ForwardContext& context) {
  const AutocastScope autocast(context.compute);
  const auto [fields, losses] = model.predict(to_device(batch, context.compute.device), context);
  return {to_device(fields, at::kCPU), to_device(losses, at::kCPU)};
}

}  // namespace keel
