#include "runtime/engine/recorded_pass.h"

#include <ATen/ATen.h>

#include "runtime/core/error.h"
#include "runtime/core/random.h"
#include "runtime/device/transfer.h"

namespace keel {
namespace {

// cuDNN and cuBLAS choose algorithms and set up workspaces in these, which a graph cannot hold.
constexpr int kRehearsals = 2;

std::string shapes_of(const Fields& batch) {
  std::string text;
  for (const auto& [name, field] : batch) {
    text += fmt::format("{} {} {}\n", name, field.sizes(), c10::toString(field.scalar_type()));
  }
  return text;
}

Fields cloned(Fields fields) {
  for (auto& [name, field] : fields) field = field.clone();
  return fields;
}

}  // namespace

Fields RecordedPass::run(const Fields& batch, double loss_factor, const Pass& pass) {
  const Form form{shapes_of(batch), loss_factor};
  if (graph_ && form == recorded_) {
    rehearsals_ = 0;
    for (const auto& [name, field] : batch) inputs_.at(name).copy_(field);
    graph_();
    return cloned(outputs_);
  }
  if (std::exchange(rehearsed_, form) != form) rehearsals_ = 0;
  if (rehearsals_++ < kRehearsals) return rehearse(batch, pass);
  record(batch, pass);
  recorded_ = form;
  return cloned(outputs_);
}

Fields RecordedPass::rehearse(const Fields& batch, const Pass& pass) const {
  const auto refuse = [&](std::string_view reason) {
    throw InputError("{}: runtime.cuda_graph cannot be used, since {}\nRemove it.", where_, reason);
  };
  for (const auto& [name, field] : batch) {
    if (name.starts_with(kHostField)) refuse("this model's kernels depend on the batch's values");
  }
  const std::int64_t before = RandomKey::reads();
  Fields entries = pass(batch);
  if (RandomKey::reads() != before) {
    refuse("this model draws random numbers, and a graph would repeat them at every step");
  }
  return entries;
}

void RecordedPass::record(const Fields& batch, const Pass& pass) {
  if (recorded_.first.empty())
    log_.info("Recording a graph of forward and backward (experimental)");
  forget();
  inputs_ = cloned(batch);
  const KeepUploads keep(uploads_);
  graph_ = graph_recorder(device_.type())(device_, [&] { outputs_ = pass(inputs_); });
}

void RecordedPass::forget() {
  graph_ = nullptr;
  inputs_ = {};
  outputs_ = {};
  uploads_.clear();
  rehearsals_ = 0;
}

}  // namespace keel
