#include "runtime/model/task.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "runtime/core/text.h"

namespace keel {

Sample Task::open(const fs::path& /*input*/) const {
  throw InputError("this model reads no files\nGive it a Task, or give a Predictor tensors.");
}

Json Task::describe(const Fields& prediction, const Showing& /*showing*/) const {
  Json all = Json::object();
  for (const auto& [name, field] : prediction) all[name] = tensor_to_json(field);
  return all;
}

std::string Task::class_name(std::int64_t label) const {
  const std::vector<std::string>& names = data_.classes.names;
  return label >= 0 && label < std::ssize(names) ? names[label] : std::to_string(label);
}

std::vector<std::string> Task::class_names(std::int64_t count) const {
  std::vector<std::string> names(count);
  for (std::int64_t label = 0; label < count; ++label) names[label] = class_name(label);
  return names;
}

Fields row_of(const Fields& fields, std::int64_t row) {
  Fields own;
  for (const auto& [name, field] : fields)
    own[name] = field.dim() == 0 ? field : field[row].clone();
  return own;
}

Json tensor_to_json(const at::Tensor& tensor) {
  if (tensor.dim() > 0) {
    Json rows = Json::array();
    for (const at::Tensor& row : tensor.unbind()) rows.push_back(tensor_to_json(row));
    return rows;
  }
  if (!tensor.is_floating_point()) return tensor.item<std::int64_t>();
  if (tensor.scalar_type() == at::kDouble) return tensor.item<double>();
  return float_to_json(tensor.item<float>());
}

Json float_to_json(float value) { return parse_number<double>(fmt::to_string(value)).value(); }

std::vector<Options> remove_steps(std::vector<Options>& steps,
                                  const std::vector<std::string_view>& types) {
  const auto removed = std::ranges::stable_partition(steps, [&](const Options& step) {
    return std::ranges::count(types, unscoped(step.get<std::string>("type"))) == 0;
  });
  std::vector<Options> taken(removed.begin(), removed.end());
  steps.erase(removed.begin(), removed.end());
  return taken;
}

}  // namespace keel
