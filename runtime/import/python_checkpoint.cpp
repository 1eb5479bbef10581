#include "runtime/import/python_checkpoint.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/core/checksum.h"
#include "runtime/core/text.h"
#include "runtime/import/python_folder.h"
#include "runtime/weights/pth_file.h"

namespace keel {
namespace {

constexpr std::int64_t kMaxPythonCount = 2'000'000'000;
// A pickle can refer to one value many times, so these bound the work of reading an optimizer.
constexpr std::size_t kMaxOptimizedParameters = 100'000;
constexpr std::size_t kMaxOptimizerKeys = 64;

bool has_key(const PickleValue& dict, std::string_view key) {
  return std::ranges::any_of(dict.entries,
                             [&](const auto& entry) { return entry.first->text == key; });
}

std::optional<std::int64_t> count_in(const PickleValue& value) {
  if (value.kind != PickleValue::Kind::integer) return std::nullopt;
  if (value.integer >= 0 && value.integer <= kMaxPythonCount) return value.integer;
  throw InputError("the file is damaged: it has a count of {}", value.integer);
}

// Since PyTorch 1.12, an optimizer counts its updates in a tensor.
std::optional<std::int64_t> count_in(PthFile& file, const PickleValue& value) {
  if (!file.is_tensor(value)) return count_in(value);
  const at::Tensor tensor = file.tensor(value, "step");
  const double count = tensor.numel() == 1 ? tensor.item<double>() : -1;
  if (count >= 0 && count <= kMaxPythonCount) return static_cast<std::int64_t>(count);
  throw InputError("the file is damaged: one of its counts of steps is not a count");
}

std::optional<double> real_in(const PickleValue& value) {
  if (value.kind == PickleValue::Kind::integer) return static_cast<double>(value.integer);
  if (value.kind == PickleValue::Kind::real && std::isfinite(value.real)) return value.real;
  return std::nullopt;
}

PythonProgress progress_in(const PickleValue& root) {
  if (has_key(root, "model_state") && has_key(root, "global_step")) {
    return {Framework::slrt, count_in(root["epoch"]), count_in(root["global_step"])};
  }
  const PickleValue& meta = root["meta"];
  const bool is_mmengine = has_key(meta, "mmengine_version") || has_key(root, "message_hub");
  if (!is_mmengine && !has_key(meta, "mmcv_version")) return {};
  PythonProgress progress{is_mmengine ? Framework::mmengine : Framework::mmcv,
                          count_in(meta["epoch"]), count_in(meta["iter"])};
  if (!progress.epoch || !progress.iteration) return {};

  const PickleValue& info = root["message_hub"]["runtime_info"];
  const std::int64_t epochs = count_in(info["max_epochs"]).value_or(0);
  const std::int64_t iterations = count_in(info["max_iters"]).value_or(0);
  if (epochs > 0 && iterations >= epochs) progress.epoch_length = iterations / epochs;
  // At the end of an epoch, `meta` already has the number of the next.
  progress.is_within_epoch = count_in(info["epoch"]) == progress.epoch;
  return progress;
}

// MMEngine keeps a second model beside the first. MMCV 1.x adds a buffer for each parameter.
void read_ema(PthFile& file, PythonCheckpoint& checkpoint) {
  const PickleValue& averaged = file.root()["ema_state_dict"];
  const TensorMap second = file.tensors_in(averaged);
  checkpoint.ema_iterations = count_in(file, averaged["steps"]).value_or(0);
  TensorMap& tensors = checkpoint.weights.tensors;
  std::vector<std::string> buffers;
  for (const auto& [name, tensor] : tensors) {
    std::string buffer = "ema_" + name;
    std::ranges::replace(buffer, '.', '_');
    if (const auto found = second.find("module." + name); found != second.end()) {
      checkpoint.ema_tensors[name] = found->second;
    } else if (tensors.contains(buffer)) {
      checkpoint.ema_tensors[name] = tensors.at(buffer);
      buffers.push_back(std::move(buffer));
    }
  }
  for (const std::string& buffer : buffers) tensors.erase(buffer);
}

std::vector<std::vector<std::string>> order_in(const PickleValue& state_dict, TensorMap unseen) {
  std::vector<std::vector<std::string>> order;
  std::map<std::pair<const void*, std::vector<std::int64_t>>, std::size_t> places;
  for (const auto& [key, value] : state_dict.entries) {
    if (key->text.size() > kMaxPthName) continue;
    const auto entry = unseen.extract(std::string(key->text));
    if (entry.empty()) continue;
    const at::Tensor& tensor = entry.mapped();
    const auto [place, is_new] =
        places.try_emplace({tensor.const_data_ptr(), tensor.sizes().vec()}, order.size());
    const bool is_shared = !is_new && tensor.numel() > 0;
    (is_shared ? order[place->second] : order.emplace_back()).push_back(entry.key());
  }
  return order;
}

const PickleValue& small_dict(const PickleValue& dict) {
  if (dict.entries.size() > kMaxOptimizerKeys) {
    throw InputError("the file is damaged: its optimizer has {} keys in one place",
                     dict.entries.size());
  }
  return dict;  // NOLINT(bugprone-return-const-ref-from-parameter): a Pickle owns it.
}

void read_slots(PthFile& file, const PickleValue& state, OptimizedParameter& parameter) {
  for (const auto& [key, value] : small_dict(state).entries) {
    const std::string slot(key->text.substr(0, kMaxOptimizerKeys));
    if (slot == "step") {
      parameter.updates = count_in(file, *value);
    } else if (file.is_tensor(*value)) {
      parameter.slots[slot] = file.tensor(*value, slot);
    }
  }
}

// Groups list their parameters by keys into `state`: numbers from 0, or in early releases
// addresses.
std::optional<PythonOptimizer> optimizer_in(PthFile& file, const PickleValue& saved,
                                            Framework framework) {
  const std::vector<const PickleValue*>& groups = saved["param_groups"].items;
  if (groups.empty()) return std::nullopt;
  std::map<std::int64_t, const PickleValue*> states;
  for (const auto& [key, state] : saved["state"].entries) states[key->integer] = state;

  PythonOptimizer optimizer;
  for (const PickleValue* entry : groups) {
    const PickleValue& group = small_dict(*entry);
    const std::vector<const PickleValue*>& keys = group["params"].items;
    if (optimizer.parameters.size() + keys.size() > kMaxOptimizedParameters) {
      throw InputError("its optimizer is over the limit of {} parameters",
                       fmt::group_digits(kMaxOptimizedParameters));
    }
    // SLRT has a group for each of the model's parts, in their order.
    if (groups.size() > 1 && keys.size() > 1 && framework != Framework::slrt) {
      optimizer.follows_model = false;
    }
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const PickleValue& name =
          has_key(group, "param_name") ? group["param_name"] : group["param_names"][i];
      OptimizedParameter parameter{.name = std::string(name.text.substr(0, kMaxPthName)),
                                   .lr = real_in(group["lr"])};
      if (const auto state = states.find(keys[i]->integer); state != states.end()) {
        read_slots(file, *state->second, parameter);
      }
      optimizer.parameters.push_back(std::move(parameter));
    }
  }
  return optimizer;
}

// Before PyTorch had a GradScaler, MMCV 1.x had its own, with `cur_scale`.
std::optional<PythonLossScale> loss_scale_in(const PickleValue& scaler) {
  const auto scale = real_in(scaler[has_key(scaler, "cur_scale") ? "cur_scale" : "scale"]);
  if (!scale || *scale <= 0) return std::nullopt;
  return PythonLossScale{*scale, count_in(scaler["_growth_tracker"]).value_or(0)};
}

bool has_best_score(const PickleValue& dict) {
  return std::ranges::any_of(
      dict.entries, [](const auto& entry) { return entry.first->text.starts_with("best_score"); });
}

PythonCheckpoint read_python_run(PthFile& file, const fs::path& path) {
  const PickleValue& root = file.root();
  const PickleValue& meta = root["meta"];
  PythonCheckpoint checkpoint{.path = path, .progress = progress_in(root)};
  if (!checkpoint.progress.epoch && !checkpoint.progress.iteration) {
    throw InputError(
        "it does not say where its run stood, as the checkpoints of MMEngine, MMCV 1.x and SLRT "
        "do\nTo start a new run from its weights, leave out --resume and `resume`, and add\n"
        "--cfg-options {}",
        shell_quoted("load_from=" + path.string()));
  }
  checkpoint.progress.named_iteration = number_in_name(path, "iter_");
  if (meta["seed"].kind == PickleValue::Kind::integer && meta["seed"].integer >= 0) {
    checkpoint.seed = meta["seed"].integer;
  }
  checkpoint.weights = file.weights();
  read_ema(file, checkpoint);
  checkpoint.order = order_in(file.state_dict(), checkpoint.weights.tensors);

  const Framework framework = checkpoint.progress.framework;
  const PickleValue& optimizer =
      root[framework == Framework::slrt ? "optimizer_state" : "optimizer"];
  checkpoint.optimizer = optimizer_in(file, optimizer, framework);
  checkpoint.loss_scale =
      loss_scale_in((framework == Framework::mmcv ? meta["fp16"] : optimizer)["loss_scaler"]);
  checkpoint.has_best_score = has_best_score(root) || has_best_score(meta["hook_msgs"]) ||
                              has_best_score(root["message_hub"]["runtime_info"]);
  return checkpoint;
}

}  // namespace

PythonCheckpoint parse_python_checkpoint(std::string_view bytes, const fs::path& path) {
  try {
    if (!seems_pth(bytes)) {
      throw InputError(
          "not a checkpoint\nThat is a file that torch.save wrote, or a folder with a "
          "manifest.json, such as WORK_DIR/checkpoints/last.");
    }
    PthFile file(bytes);
    PythonCheckpoint checkpoint = read_python_run(file, path);
    checkpoint.checksum = Checksum().add(bytes).text();
    return checkpoint;
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace keel
