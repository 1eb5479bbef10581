#include "runtime/model/layer.h"

#include <algorithm>

#include <ATen/CPUGeneratorImpl.h>

#include "runtime/weights/hub.h"
#include "runtime/weights/hugging_face.h"
#include "runtime/weights/weights.h"

namespace keel {

void InitContext::load(const TensorMap& target, const WeightSource& source, Match match) const {
  const auto is_replaced = [&](const auto& entry) {
    return std::ranges::any_of(replaced,
                               [&](const at::Tensor& own) { return own.is_same(entry.second); });
  };
  if (!replaced.empty() && std::ranges::all_of(target, is_replaced)) {
    log.info("{} is not read, since load_from replaces all that it would set", source.path);
    return;
  }
  if (!may_download && is_remote(source.path)) {
    blame(source.where, [&] {
      if (HubModel::names_one(source.path)) {
        const HubModel model(source.path);
      } else {
        cache_path_of(url_of(source.path));
      }
    });
    return;
  }
  load_weights(target, read_source(source, log), source, {match, log, fitting});
}

void Layer::reset(RandomKey /*key*/) {
  if (parameters(/*recurse=*/false).empty() && buffers(/*recurse=*/false).empty()) return;
  throw InputError(
      "{} has weights of its own, and nothing gives them their starting values\nOverride reset(), "
      "or move them into a torch::nn::Module within it.",
      path_);
}

void Layer::initialize(const InitContext& context) {
  for (const auto& child : children()) {
    if (auto* layer = dynamic_cast<Layer*>(child.get())) layer->initialize(context);
  }
}

std::vector<Layer*> Layer::descendants() const {
  std::vector<Layer*> layers;
  for (const auto& module : modules(/*include_self=*/false)) {
    if (auto* layer = dynamic_cast<Layer*>(module.get())) layers.push_back(layer);
  }
  return layers;
}

TensorMap Layer::weights() const {
  TensorMap result;
  for (const auto& parameter : named_parameters()) result[parameter.key()] = parameter.value();
  for (const auto& buffer : named_buffers()) result[buffer.key()] = buffer.value();
  return result;
}

void Layer::freeze() const {
  for (const at::Tensor& parameter : parameters()) parameter.set_requires_grad(false);
}

at::Generator make_generator(RandomKey key) { return at::detail::createCPUGenerator(key.bits()); }

}  // namespace keel
