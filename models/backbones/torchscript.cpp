#include "models/backbones/torchscript.h"

#include <ATen/ATen.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include "models/backbones/backbone.h"
#include "models/nn/init_config.h"
#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// TorchScript's optimiser rewrites a graph after its first runs, so a resumed run would round
// differently.
class Unoptimized {
 public:
  Unoptimized() { torch::jit::setGraphExecutorOptimize(false); }
  Unoptimized(const Unoptimized&) = delete;
  Unoptimized& operator=(const Unoptimized&) = delete;
  ~Unoptimized() { torch::jit::setGraphExecutorOptimize(before_); }

 private:
  bool before_ = torch::jit::getGraphExecutorOptimize();
};

// Gives `twin` the script module's tensors, so that they are trained and saved under their names.
void mirror(const torch::jit::Module& script, torch::nn::Module& twin) {
  for (const auto& [name, value] : script.named_parameters(/*recurse=*/false)) {
    twin.register_parameter(name, value, value.requires_grad());
  }
  for (const auto& [name, value] : script.named_buffers(/*recurse=*/false)) {
    twin.register_buffer(name, value);
  }
  for (const auto& [name, child] : script.named_children()) {
    const std::string type = child.type()->name()->name();
    mirror(child, *twin.register_module(name, std::make_shared<torch::nn::Module>(type)));
  }
}

// TorchScript's messages are a traceback, and then the cause.
std::string cause_of(const std::exception& exception) {
  const std::string_view text = trim(plain_message(exception));
  return std::string(text.substr(text.rfind('\n') + 1));
}

torch::jit::Module load_script(const Options& options) {
  const fs::path path = expand_home(options.get<std::string>("path"));
  if (!fs::is_regular_file(path)) {
    options.fail("path", fmt::format("names {}, which is not a file", path.string()));
  }
  try {
    return torch::jit::load(path.string(), c10::Device(c10::kCPU));
  } catch (const std::exception& exception) {
    throw InputError(
        "{}: not a TorchScript module that this LibTorch reads: {:.300}\nSave one with "
        "torch.jit.script(network).save(...).",
        path.string(), cause_of(exception));
  }
}

void collect_maps(const c10::IValue& output, Features& maps) {
  if (output.isTensor() && output.toTensor().dim() == 4) {
    maps.push_back(output.toTensor());
  } else if (output.isTuple()) {
    for (const c10::IValue& item : output.toTupleRef().elements()) collect_maps(item, maps);
  } else if (output.isList()) {
    for (const c10::IValue& item : output.toListRef()) collect_maps(item, maps);
  } else if (output.isGenericDict()) {
    for (const auto& item : output.toGenericDict()) collect_maps(item.value(), maps);
  } else {
    throw InputError(
        "it returns {}, and a backbone returns maps of [N, C, H, W]",
        output.isTensor() ? fmt::format("{}", output.toTensor().sizes()) : output.tagKind());
  }
}

class TorchScriptBackbone final : public Backbone {
 public:
  TorchScriptBackbone(const Options& options, const Context& context)
      : file_(options.get<std::string>("path")),
        script_(load_script(options)),
        init_(options),
        is_frozen_(options.get_or("frozen", false)) {
    read_backbone_basics(options, context, init_);
    mirror(script_, *this);
    // Keeps the starting values of this Layer's own weights, which are not kept as those of the
    // modules within it are.
    for (const auto& own : {parameters(/*recurse=*/false), buffers(/*recurse=*/false)}) {
      for (const at::Tensor& live : own) starts_.emplace_back(live, live.detach().clone());
    }
    const auto side = options.get_or<std::int64_t>("probe_size", 224, {1, 4096});
    probe(at::zeros({2, context.in_channels, side, side}));
    if (is_frozen_) freeze();
  }

  std::vector<std::int64_t> out_channels() const override { return channels_; }
  void reset(RandomKey /*key*/) override {
    for (const auto& [live, start] : starts_) live.copy_(start);
  }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  void train(bool on) override {
    Backbone::train(on && !is_frozen_);
    script_.train(on && !is_frozen_);
  }

  Features forward(const at::Tensor& images, const ForwardContext& context) const override {
    // Networks from Python use view(), which channels-last maps would break.
    Features maps = run(images.contiguous());
    for (at::Tensor& map : maps) {
      if (context.compute.tuned) map = map.contiguous(at::MemoryFormat::ChannelsLast);
      map = context.output(*this, map.to(context.compute.dtype));
    }
    return maps;
  }

 private:
  Features run(const at::Tensor& images) const {
    const Unoptimized unoptimized;
    Features maps;
    collect_maps(script_.get_method("forward")({images}), maps);
    if (maps.empty()) throw InputError("it returns no map");
    return maps;
  }

  // Finds the channels, and whether evaluation would change the network.
  void probe(const at::Tensor& images) {
    const at::NoGradGuard no_grad;
    TensorMap before;
    for (const auto& buffer : named_buffers()) before[buffer.key()] = buffer->clone();
    script_.eval();
    try {
      for (const at::Tensor& map : run(images)) channels_.push_back(map.size(1));
    } catch (const std::exception& exception) {
      throw InputError("{}: fails on images of {}: {}\nIf their size is the cause, set probe_size.",
                       file_, images.sizes(), cause_of(exception));
    }
    for (const auto& buffer : named_buffers()) {
      if (buffer->equal(before.at(buffer.key()))) continue;
      throw InputError(
          "{}: changes {} even in evaluation\nIt seems to have been traced in training mode. Save "
          "it with torch.jit.script.",
          file_, buffer.key());
    }
  }

  std::string file_;
  torch::jit::Module script_;
  InitConfig init_;
  bool is_frozen_;
  std::vector<std::pair<at::Tensor, at::Tensor>> starts_;
  std::vector<std::int64_t> channels_;
};

}  // namespace

void register_torchscript(Registry& registry) {
  registry.add<Backbone, TorchScriptBackbone>("TorchScriptBackbone");
  registry.mark_as_running_code();
}

}  // namespace keel
