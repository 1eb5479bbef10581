#include "runtime/import/parameter_order.h"

#include <algorithm>
#include <map>
#include <set>

namespace keel {
namespace {

using Places = std::vector<std::size_t>;

Places places_by_name(const PythonCheckpoint& file) {
  std::map<std::string_view, std::size_t> known;
  for (std::size_t i = 0; i < file.order.size(); ++i) {
    for (const std::string& name : file.order[i]) known[name] = i;
  }
  Places places;
  for (const OptimizedParameter& parameter : file.optimizer->parameters) {
    const auto found = known.find(parameter.name);
    if (found == known.end())
      throw InputError("it names '{}', which has no weights", parameter.name);
    places.push_back(found->second);
  }
  return places;
}

bool may_be_parameter(const std::string& name, const at::Tensor& tensor) {
  return tensor.is_floating_point() && !name.ends_with("running_mean") &&
         !name.ends_with("running_var");
}

// Some constructors of optimizers leave frozen parameters out, and Python's model may have had
// layers that nothing uses.
std::set<Places> possible_orders(const PythonCheckpoint& file,
                                 const std::vector<TensorRole>& roles) {
  std::set<Places> orders;
  for (const bool has_frozen : {true, false}) {
    for (const bool has_unused : {true, false}) {
      Places places;
      for (std::size_t i = 0; i < roles.size(); ++i) {
        const std::string& name = file.order[i].front();
        const bool is_spare =
            roles[i] == TensorRole::unused && may_be_parameter(name, file.weights.tensors.at(name));
        if (roles[i] == TensorRole::trained || (has_frozen && roles[i] == TensorRole::frozen) ||
            (has_unused && is_spare)) {
          places.push_back(i);
        }
      }
      if (places.size() == file.optimizer->parameters.size()) orders.insert(std::move(places));
    }
  }
  return orders;
}

// Describes the first state whose shape is not that of its weight. Empty if there is none.
std::string find_misfit(const PythonCheckpoint& file, const Places& places) {
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::string& name = file.order[places[i]].front();
    const at::IntArrayRef shape = file.weights.tensors.at(name).sizes();
    for (const auto& [slot, tensor] : file.optimizer->parameters[i].slots) {
      if (tensor.sizes() == shape) continue;
      return fmt::format("the {} in the place of '{}' has the shape {}, and not {}", slot, name,
                         tensor.sizes(), shape);
    }
  }
  return {};
}

}  // namespace

Places place_optimized_parameters(const PythonCheckpoint& file,
                                  const std::vector<TensorRole>& roles) {
  const std::vector<OptimizedParameter>& parameters = file.optimizer->parameters;
  const bool is_named =
      std::ranges::none_of(parameters, &std::string::empty, &OptimizedParameter::name);
  if (!is_named && !file.optimizer->follows_model) {
    throw InputError("its groups do not say which parameters they hold");
  }
  std::set<Places> orders =
      is_named ? std::set{places_by_name(file)} : possible_orders(file, roles);
  if (orders.empty()) {
    throw InputError(
        "it has {} parameters, and this model has {} that train and {} that are frozen",
        parameters.size(), std::ranges::count(roles, TensorRole::trained),
        std::ranges::count(roles, TensorRole::frozen));
  }
  const std::string misfit = find_misfit(file, *orders.begin());
  std::erase_if(orders, [&](const Places& places) { return !find_misfit(file, places).empty(); });
  if (orders.empty()) throw InputError("{}", misfit);
  if (orders.size() > 1) throw InputError("its parameters fit the model's in more than one way");
  return *orders.begin();
}

}  // namespace keel
