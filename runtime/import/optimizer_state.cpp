#include "runtime/import/optimizer_state.h"

#include <algorithm>
#include <set>

#include "runtime/core/text.h"
#include "runtime/import/parameter_order.h"

namespace keel {
namespace {

// An optimizer's tensors are named PARAMETER.SLOT.
std::pair<std::string, std::string> parameter_and_slot(const std::string& key) {
  const std::size_t dot = key.rfind('.');
  return {key.substr(0, dot), key.substr(dot + 1)};
}

std::string list_of_slots(const std::set<std::string>& slots) {
  return slots.empty() ? "nothing" : abridged({slots.begin(), slots.end()});
}

std::set<std::string> require_same_slots(const PythonOptimizer& optimizer, const State& fresh) {
  std::set<std::string> wanted;
  for (const auto& [key, tensor] : fresh.tensors) wanted.insert(parameter_and_slot(key).second);
  for (const OptimizedParameter& parameter : optimizer.parameters) {
    const auto names = parameter.slots | std::views::keys;
    if (names.empty() || std::ranges::equal(names, wanted)) continue;
    throw InputError("it keeps {}, and the config's optimizer keeps {}",
                     list_of_slots({names.begin(), names.end()}), list_of_slots(wanted));
  }
  return wanted;
}

std::vector<TensorRole> roles_in(const Model& model, std::size_t count,
                                 const std::map<std::string, std::size_t>& sources) {
  const auto parameters = model.named_parameters();
  std::vector<TensorRole> roles(count, TensorRole::unused);
  for (const auto& [name, place] : sources) {
    roles[place] = TensorRole::buffer;
    if (const at::Tensor* parameter = parameters.find(name)) {
      roles[place] = parameter->requires_grad() ? TensorRole::trained : TensorRole::frozen;
    }
  }
  return roles;
}

// One slot of all parameters, under the names of the file's weights.
TensorMap tensors_of_slot(const PythonCheckpoint& file, const std::vector<std::size_t>& places,
                          const std::string& slot) {
  TensorMap tensors;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const TensorMap& slots = file.optimizer->parameters[i].slots;
    if (slots.empty()) continue;
    for (const std::string& name : file.order[places[i]]) tensors[name] = slots.at(slot);
  }
  return tensors;
}

}  // namespace

ImportedOptimizer import_optimizer(const PythonCheckpoint& file, const TensorFitter& fitter,
                                   const Model& model, const State& fresh, std::int64_t step) {
  const std::set<std::string> slots = require_same_slots(*file.optimizer, fresh);
  const std::map<std::string, std::size_t> sources = fitter.sources();
  const std::vector<TensorRole> roles = roles_in(model, file.order.size(), sources);
  const std::vector<std::size_t> places = place_optimized_parameters(file, roles);
  std::map<std::size_t, const OptimizedParameter*> by_place;
  for (std::size_t i = 0; i < places.size(); ++i)
    by_place[places[i]] = &file.optimizer->parameters[i];

  ImportedOptimizer result{fresh};
  std::set<std::string> with_state;
  std::set<std::int64_t> counts;
  for (const auto& [name, place] : sources) {
    if (roles[place] != TensorRole::trained || !by_place.contains(place)) continue;
    const OptimizedParameter& parameter = *by_place.at(place);
    if (parameter.lr) result.rates[name] = *parameter.lr;
    if (parameter.slots.empty()) continue;
    with_state.insert(name);
    counts.insert(parameter.updates.value_or(std::max<std::int64_t>(step, 1)));
  }

  std::set<std::string> without_state;
  for (const std::string& slot : slots) {
    const TensorMap fitted = fitter.fit(tensors_of_slot(file, places, slot));
    for (auto& [key, tensor] : result.state.tensors) {
      const auto [name, own_slot] = parameter_and_slot(key);
      if (!with_state.contains(name)) without_state.insert(name);
      if (own_slot == slot && with_state.contains(name)) tensor = fitted.at(name);
    }
  }
  if (!without_state.empty()) {
    result.losses.push_back(fmt::format("the optimizer's state for {}, which the file lacks",
                                        abridged({without_state.begin(), without_state.end()}, 3)));
  }
  if (counts.size() > 1) {
    result.losses.push_back(
        fmt::format("the parameters' own counts of updates, from {} to {}, which all take the last",
                    *counts.begin(), *counts.rbegin()));
  }
  if (!counts.empty()) result.state.values["updates"] = *counts.rbegin();
  return result;
}

}  // namespace keel
